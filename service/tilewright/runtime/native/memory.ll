; The allocator.
;
; A pool's blocks are zeroed once and then reused. No block goes back to the system while a
; kernel of the pool lives, so the header of a freed block can always be read.
; Each call has a heap: a ring of its live blocks, which are all released when the call ends.

; lock, last generation, blocks handed over, closed, a list of free blocks for each size class
%Pool = type { i64, i64, i64, i64, [256 x ptr] }
; generation (0 while free), size class, next, previous, what calloc gave, pool, bytes, and the
; state of the thread that asked for it.
; It lies just before the data. A heap is a header alone, whose bytes are those of its blocks.
%Block = type { i64, i64, ptr, ptr, ptr, ptr, i64, ptr }

declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.umax.i64(i64, i64)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)

define internal void @lock(ptr %pool) {
  br label %try
try:
  %held = atomicrmw xchg ptr %pool, i64 1 acquire
  %got = icmp eq i64 %held, 0
  br i1 %got, label %done, label %try
done:
  ret void
}

define internal void @unlock(ptr %pool) {
  store atomic i64 0, ptr %pool release, align 8
  ret void
}

define internal i64 @increase(ptr %counter, i64 %amount) {
  %old = load i64, ptr %counter
  %new = add i64 %old, %amount
  store i64 %new, ptr %counter
  ret i64 %new
}

define internal ptr @pool_of(ptr %block) {
  %field = getelementptr %Block, ptr %block, i64 0, i32 5
  %pool = load ptr, ptr %field
  ret ptr %pool
}

define internal ptr @next(ptr %block) {
  %field = getelementptr %Block, ptr %block, i64 0, i32 2
  ret ptr %field
}

define internal ptr @previous(ptr %block) {
  %field = getelementptr %Block, ptr %block, i64 0, i32 3
  ret ptr %field
}

define internal ptr @bytes(ptr %block) {
  %field = getelementptr %Block, ptr %block, i64 0, i32 6
  ret ptr %field
}

define internal void @join(ptr %left, ptr %right) {
  %forward = call ptr @next(ptr %left)
  store ptr %right, ptr %forward
  %backward = call ptr @previous(ptr %right)
  store ptr %left, ptr %backward
  ret void
}

; Takes a block off its heap.
define internal void @unlink(ptr %heap, ptr %block) {
  store i64 0, ptr %block
  %backward = call ptr @previous(ptr %block)
  %left = load ptr, ptr %backward
  %forward = call ptr @next(ptr %block)
  %right = load ptr, ptr %forward
  call void @join(ptr %left, ptr %right)
  %size.field = call ptr @bytes(ptr %block)
  %size = load i64, ptr %size.field
  %less = sub i64 0, %size
  %live = call ptr @bytes(ptr %heap)
  call i64 @increase(ptr %live, i64 %less)
  ret void
}

; Puts a block on the free list of its class.
define internal void @shelve(ptr %pool, ptr %block) {
  %class.field = getelementptr %Block, ptr %block, i64 0, i32 1
  %class = load i64, ptr %class.field
  %list = getelementptr %Pool, ptr %pool, i64 0, i32 4, i64 %class
  %first = load ptr, ptr %list
  %forward = call ptr @next(ptr %block)
  store ptr %first, ptr %forward
  store ptr %block, ptr %list
  ret void
}

; A free block of the class, or a new one, or null.
define internal ptr @obtain(ptr %pool, i64 %class, i64 %size) {
  %list = getelementptr %Pool, ptr %pool, i64 0, i32 4, i64 %class
  %first = load ptr, ptr %list
  %empty = icmp eq ptr %first, null
  br i1 %empty, label %ask, label %reuse
reuse:
  %forward = call ptr @next(ptr %first)
  %second = load ptr, ptr %forward
  store ptr %second, ptr %list
  ret ptr %first
ask:
  %padded = add i64 %size, 128
  %raw = call ptr @calloc(i64 %padded, i64 1)
  %failed = icmp eq ptr %raw, null
  br i1 %failed, label %none, label %prepare
prepare:
  %beyond = getelementptr i8, ptr %raw, i64 63
  %block = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -64)
  %class.field = getelementptr %Block, ptr %block, i64 0, i32 1
  store i64 %class, ptr %class.field
  %raw.field = getelementptr %Block, ptr %block, i64 0, i32 4
  store ptr %raw, ptr %raw.field
  %pool.field = getelementptr %Block, ptr %block, i64 0, i32 5
  store ptr %pool, ptr %pool.field
  %size.field = call ptr @bytes(ptr %block)
  store i64 %size, ptr %size.field
  ret ptr %block
none:
  ret ptr null
}

define void @tilewright_open_heap(ptr %heap, ptr %pool) {
  call void @join(ptr %heap, ptr %heap)
  %pool.field = getelementptr %Block, ptr %heap, i64 0, i32 5
  store ptr %pool, ptr %pool.field
  %live = call ptr @bytes(ptr %heap)
  store i64 0, ptr %live
  ret void
}

define void @tilewright_close_heap(ptr %heap) {
  %forward = call ptr @next(ptr %heap)
  br label %look
look:
  %block = load ptr, ptr %forward
  %empty = icmp eq ptr %block, %heap
  br i1 %empty, label %done, label %release
release:
  %data = getelementptr %Block, ptr %block, i64 1
  %generation = load i64, ptr %block
  call i1 @tilewright_release(ptr %heap, ptr %data, i64 %generation)
  br label %look
done:
  ret void
}

; Null if the heap would hold more than the budget, or if the system has no memory.
define ptr @tilewright_allocate(ptr %heap, ptr %thread, i64 %wanted, i64 %budget) {
  ; There are four size classes to each power of two: 5, 6, 7 and 8 times a smaller power.
  %least = call i64 @llvm.umax.i64(i64 %wanted, i64 64)
  %last = sub i64 %least, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %last, i1 false)
  %shift = sub i64 61, %zeros
  %whole = lshr i64 %last, %shift
  %units = add i64 %whole, 1
  %size = shl i64 %units, %shift
  %group = shl i64 %shift, 2
  %class = add i64 %group, %whole
  %pool = call ptr @pool_of(ptr %heap)
  call void @lock(ptr %pool)
  %live.field = call ptr @bytes(ptr %heap)
  %live = load i64, ptr %live.field
  %total = add i64 %live, %size
  %allowed = icmp ule i64 %total, %budget
  br i1 %allowed, label %obtain, label %none
obtain:
  %block = call ptr @obtain(ptr %pool, i64 %class, i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %none, label %link
link:
  store i64 %total, ptr %live.field
  %counter = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %generation = call i64 @increase(ptr %counter, i64 1)
  store i64 %generation, ptr %block
  %thread.field = getelementptr %Block, ptr %block, i64 0, i32 7
  store ptr %thread, ptr %thread.field
  %forward = call ptr @next(ptr %heap)
  %first = load ptr, ptr %forward
  call void @join(ptr %block, ptr %first)
  call void @join(ptr %heap, ptr %block)
  call void @unlock(ptr %pool)
  %data = getelementptr %Block, ptr %block, i64 1
  ret ptr %data
none:
  call void @unlock(ptr %pool)
  ret ptr null
}

; Ends a block's life on the heap, unless it has ended already.
define internal i1 @retire(ptr %heap, ptr %data, i64 %generation, i1 %to.caller) {
  %block = getelementptr %Block, ptr %data, i64 -1
  %pool = call ptr @pool_of(ptr %heap)
  call void @lock(ptr %pool)
  %current = load i64, ptr %block
  %alive = icmp eq i64 %current, %generation
  br i1 %alive, label %unlink, label %done
unlink:
  call void @unlink(ptr %heap, ptr %block)
  br i1 %to.caller, label %lend, label %shelve
lend:
  %lent = getelementptr %Pool, ptr %pool, i64 0, i32 2
  call i64 @increase(ptr %lent, i64 1)
  br label %done
shelve:
  call void @shelve(ptr %pool, ptr %block)
  br label %done
done:
  call void @unlock(ptr %pool)
  ret i1 %alive
}

define i1 @tilewright_release(ptr %heap, ptr %data, i64 %generation) {
  %alive = call i1 @retire(ptr %heap, ptr %data, i64 %generation, i1 false)
  ret i1 %alive
}

define i1 @tilewright_hand_over(ptr %heap, ptr %data, i64 %generation) {
  %alive = call i1 @retire(ptr %heap, ptr %data, i64 %generation, i1 true)
  ret i1 %alive
}

define i64 @tilewright_last_generation(ptr %heap) {
  %pool = call ptr @pool_of(ptr %heap)
  call void @lock(ptr %pool)
  %counter = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %generation = load i64, ptr %counter
  call void @unlock(ptr %pool)
  ret i64 %generation
}

; Releases the thread's blocks that are younger than a generation, but for `count` that are kept.
; The ring starts with the youngest.
define void @tilewright_release_since(ptr %heap, ptr %thread, i64 %since, ptr %kept, i64 %count) {
start:
  %pool = call ptr @pool_of(ptr %heap)
  call void @lock(ptr %pool)
  %head = call ptr @next(ptr %heap)
  %first = load ptr, ptr %head
  br label %look
look:
  %block = phi ptr [%first, %start], [%following, %advance]
  %ended = icmp eq ptr %block, %heap
  br i1 %ended, label %done, label %age
age:
  %forward = call ptr @next(ptr %block)
  %following = load ptr, ptr %forward
  %generation = load i64, ptr %block
  %young = icmp ugt i64 %generation, %since
  br i1 %young, label %owner, label %done
owner:
  %thread.field = getelementptr %Block, ptr %block, i64 0, i32 7
  %asker = load ptr, ptr %thread.field
  %own = icmp eq ptr %asker, %thread
  br i1 %own, label %search, label %advance
search:
  %position = phi i64 [0, %owner], [%onward, %compare]
  %more = icmp ult i64 %position, %count
  br i1 %more, label %compare, label %release
compare:
  %entry = getelementptr i64, ptr %kept, i64 %position
  %wanted = load i64, ptr %entry
  %onward = add i64 %position, 1
  %found = icmp eq i64 %wanted, %generation
  br i1 %found, label %advance, label %search
release:
  call void @unlink(ptr %heap, ptr %block)
  call void @shelve(ptr %pool, ptr %block)
  br label %advance
advance:
  br label %look
done:
  call void @unlock(ptr %pool)
  ret void
}

; The caller is done with a result.
define void @tilewright_give_back(ptr %data) {
  %block = getelementptr %Block, ptr %data, i64 -1
  %pool = call ptr @pool_of(ptr %block)
  call void @lock(ptr %pool)
  call void @shelve(ptr %pool, ptr %block)
  %lent = getelementptr %Pool, ptr %pool, i64 0, i32 2
  call i64 @increase(ptr %lent, i64 -1)
  %closed.field = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %closed = load i64, ptr %closed.field
  %open = icmp eq i64 %closed, 0
  br i1 %open, label %keep, label %drain
keep:
  call void @unlock(ptr %pool)
  ret void
drain:
  call void @drain(ptr %pool)
  ret void
}

define ptr @tilewright_open_pool() {
  %end = getelementptr %Pool, ptr null, i64 1
  %size = ptrtoint ptr %end to i64
  %pool = call ptr @calloc(i64 %size, i64 1)
  ret ptr %pool
}

; The pool's kernels are gone. Their results may live on.
define void @tilewright_close_pool(ptr %pool) {
  call void @lock(ptr %pool)
  %closed = getelementptr %Pool, ptr %pool, i64 0, i32 3
  store i64 1, ptr %closed
  call void @drain(ptr %pool)
  ret void
}

; Frees the free blocks of a locked pool and unlocks it, or frees it too if no block is out.
define internal void @drain(ptr %pool) {
start:
  br label %look
look:
  %class = phi i64 [0, %start], [%class, %free], [%following, %advance]
  %list = getelementptr %Pool, ptr %pool, i64 0, i32 4, i64 %class
  %first = load ptr, ptr %list
  %empty = icmp eq ptr %first, null
  br i1 %empty, label %advance, label %free
free:
  %block = call ptr @obtain(ptr %pool, i64 %class, i64 0)
  %raw.field = getelementptr %Block, ptr %block, i64 0, i32 4
  %raw = load ptr, ptr %raw.field
  call void @free(ptr %raw)
  br label %look
advance:
  %following = add i64 %class, 1
  %more = icmp ult i64 %following, 256
  br i1 %more, label %look, label %drained
drained:
  %lent.field = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %lent = load i64, ptr %lent.field
  %needed = icmp ne i64 %lent, 0
  br i1 %needed, label %keep, label %last
keep:
  call void @unlock(ptr %pool)
  ret void
last:
  call void @free(ptr %pool)
  ret void
}
