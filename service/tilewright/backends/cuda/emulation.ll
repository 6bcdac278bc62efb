; A GPU's threads as coroutines of one CPU thread, and the instructions through which they meet.
;
; A warp runs as far as it can before the next one starts, so a missing barrier shows in one of the
; two orders. An asynchronous copy spoils its target at once, and arrives as late as it may.

; A copy on its way: target, source, bytes, group.
%Copy = type { ptr, ptr, i32, i32 }
; A thread: where it goes on, what it waits for, which half of @slots it uses next, its open group
; of copies, and the first and the end of its ring of them. Its stack lies below it.
%Thread = type { [64 x i64], i32, i32, i32, i32, i32, [256 x %Copy] }
; What a thread waits for: 0 nothing, 1 its warp, 2 its block, 3 the next block.

@tilewright_shared = global [262144 x i8] zeroinitializer, align 128
@scheduler = internal global [64 x i64] zeroinitializer, align 16
@threads = internal global ptr null
@entry = internal global ptr null
@parameters = internal global ptr null
@block = internal global i32 0
@thread = internal global i32 0
@failure = internal global i32 0
; What each lane shows the others. A lane may be one exchange ahead, so there are two halves.
@slots = internal global [2 x [32 x [16 x i32]]] zeroinitializer, align 64

declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn

define internal ptr @thread_at(i32 %number) {
  %first = load ptr, ptr @threads
  %own = getelementptr [262144 x i8], ptr %first, i32 %number, i32 253952
  ret ptr %own
}

define internal ptr @field(i32 %number, i32 %offset) {
  %own = call ptr @thread_at(i32 %number)
  %field = getelementptr i32, ptr %own, i32 %offset
  %after_jump_buffer = getelementptr [64 x i64], ptr %field, i32 1
  ret ptr %after_jump_buffer
}

define internal ptr @own_field(i32 %offset) {
  %number = load i32, ptr @thread
  %field = call ptr @field(i32 %number, i32 %offset)
  ret ptr %field
}

define internal void @switch(ptr %from, ptr %to) noinline {
  %is_back = call i32 @_setjmp(ptr %from)
  %leaves = icmp eq i32 %is_back, 0
  br i1 %leaves, label %leave, label %back
leave:
  call void @_longjmp(ptr %to, i32 1)
  unreachable
back:
  ret void
}

define internal void @wait_for(i32 %what) {
  %number = load i32, ptr @thread
  %own = call ptr @thread_at(i32 %number)
  %state = call ptr @own_field(i32 0)
  store i32 %what, ptr %state
  call void @switch(ptr %own, ptr @scheduler)
  ret void
}

define internal void @life() noinline noreturn {
start:
  br label %next_block
next_block:
  call void @wait_for(i32 3)
  %half = call ptr @own_field(i32 1)
  call void @llvm.memset.p0.i32(ptr %half, i8 0, i32 16, i1 false)
  %function = load ptr, ptr @entry
  %words = load ptr, ptr @parameters
  call void %function(ptr %words)
  br label %next_block
}

; Starts a thread's life on its own stack, up to its first wait.
define internal void @create(i32 %number) noinline "frame-pointer"="all" {
  store i32 %number, ptr @thread
  %is_back = call i32 @_setjmp(ptr @scheduler)
  %leaves = icmp eq i32 %is_back, 0
  br i1 %leaves, label %leave, label %back
leave:
  %own = call ptr @thread_at(i32 %number)
  %top = getelementptr i8, ptr %own, i32 -256
  call void @llvm.stackrestore.p0(ptr %top)
  call void @life()
  unreachable
back:
  ret void
}

define internal i32 @in_order(i32 %turn, i32 %count, i1 %backwards) {
  %rest = sub i32 %count, %turn
  %mirrored = sub i32 %rest, 1
  %number = select i1 %backwards, i32 %mirrored, i32 %turn
  ret i32 %number
}

; Lets each thread of a warp go on that waits for `what`. Returns a bit for each kind of wait after.
define internal i32 @resume(i32 %first, i32 %count, i32 %what, i1 %backwards) {
start:
  br label %lane
lane:
  %turn = phi i32 [0, %start], [%next, %look]
  %waits = phi i32 [0, %start], [%all, %look]
  %offset = call i32 @in_order(i32 %turn, i32 %count, i1 %backwards)
  %number = add i32 %first, %offset
  %state = call ptr @field(i32 %number, i32 0)
  %before = load i32, ptr %state
  %is_ready = icmp eq i32 %before, %what
  br i1 %is_ready, label %run, label %look
run:
  store i32 %number, ptr @thread
  %own = call ptr @thread_at(i32 %number)
  call void @switch(ptr @scheduler, ptr %own)
  br label %look
look:
  %after = load i32, ptr %state
  %bit = shl i32 1, %after
  %all = or i32 %waits, %bit
  %next = add i32 %turn, 1
  %goes_on = icmp ult i32 %next, %count
  br i1 %goes_on, label %lane, label %done
done:
  ret i32 %all
}

; Runs a warp until all of it waits for its block or has ended. Returns the kinds of wait.
define internal i32 @run_warp(i32 %first, i32 %count, i32 %what, i1 %backwards) {
start:
  br label %round
round:
  %released = phi i32 [%what, %start], [1, %round], [1, %stuck]
  %waits = call i32 @resume(i32 %first, i32 %count, i32 %released, i1 %backwards)
  %living = and i32 %waits, 6
  switch i32 %living, label %done [i32 2, label %round
                                   i32 6, label %stuck]
stuck:
  store i32 1, ptr @failure
  br label %round
done:
  ret i32 %waits
}

define internal void @run_block(i32 %threads, i1 %backwards) {
start:
  %rounded = add i32 %threads, 31
  %warps = udiv i32 %rounded, 32
  %count = call i32 @llvm.umin.i32(i32 %threads, i32 32)
  br label %phase
phase:
  %what = phi i32 [3, %start], [2, %met]
  br label %warp
warp:
  %turn = phi i32 [0, %phase], [%next, %warp]
  %waits = phi i32 [0, %phase], [%all, %warp]
  %number = call i32 @in_order(i32 %turn, i32 %warps, i1 %backwards)
  %first = mul i32 %number, 32
  %own = call i32 @run_warp(i32 %first, i32 %count, i32 %what, i1 %backwards)
  %all = or i32 %waits, %own
  %next = add i32 %turn, 1
  %goes_on = icmp ult i32 %next, %warps
  br i1 %goes_on, label %warp, label %met
met:
  %at_barrier = and i32 %all, 4
  %has_ended = icmp eq i32 %at_barrier, 0
  br i1 %has_ended, label %done, label %phase
done:
  ret void
}

; Returns 0, 1 if a warp has split at an exchange, or 2 for an address that is not aligned.
define i32 @emulated.run(ptr %function, ptr %words, ptr %memory, i32 %blocks, i32 %threads, i32 %shared, i32 %order) {
start:
  store ptr %function, ptr @entry
  store ptr %words, ptr @parameters
  store ptr %memory, ptr @threads
  store i32 0, ptr @failure
  %backwards = icmp ne i32 %order, 0
  br label %create
create:
  %created = phi i32 [0, %start], [%more, %create]
  call void @create(i32 %created)
  %more = add i32 %created, 1
  %lacks = icmp ult i32 %more, %threads
  br i1 %lacks, label %create, label %block
block:
  %turn = phi i32 [0, %create], [%next, %block]
  %number = call i32 @in_order(i32 %turn, i32 %blocks, i1 %backwards)
  store i32 %number, ptr @block
  call void @llvm.memset.p0.i32(ptr @tilewright_shared, i8 -1, i32 %shared, i1 false)
  call void @run_block(i32 %threads, i1 %backwards)
  %next = add i32 %turn, 1
  %goes_on = icmp ult i32 %next, %blocks
  br i1 %goes_on, label %block, label %done
done:
  %failure = load i32, ptr @failure
  ret i32 %failure
}

define i32 @emulated.read.ptx.sreg.ctaid.x() {
  %number = load i32, ptr @block
  ret i32 %number
}

define i32 @emulated.read.ptx.sreg.tid.x() {
  %number = load i32, ptr @thread
  ret i32 %number
}

define void @emulated.barrier.cta.sync.aligned.all(i32 %barrier) {
  call void @wait_for(i32 2)
  ret void
}

define void @emulated.bar.warp.sync(i32 %lanes) {
  call void @wait_for(i32 1)
  ret void
}

define internal void @require_aligned(ptr %pointer, i32 %bytes) {
  %address = ptrtoint ptr %pointer to i32
  %excess = urem i32 %address, %bytes
  %is_off = icmp ne i32 %excess, 0
  %before = load i32, ptr @failure
  %after = select i1 %is_off, i32 2, i32 %before
  store i32 %after, ptr @failure
  ret void
}

; Asynchronous copies

define internal ptr @ring_at(i32 %position) {
  %number = load i32, ptr @thread
  %own = call ptr @thread_at(i32 %number)
  %place = urem i32 %position, 256
  %copy = getelementptr %Thread, ptr %own, i32 0, i32 6, i32 %place
  ret ptr %copy
}

; Finishes the oldest copies: those of the groups before `group`, and those past `room`.
define internal void @finish_copies(i32 %group, i32 %room) {
start:
  %first_at = call ptr @own_field(i32 3)
  %end_at = call ptr @own_field(i32 4)
  %end = load i32, ptr %end_at
  br label %look
look:
  %first = load i32, ptr %first_at
  %count = sub i32 %end, %first
  %place = call ptr @ring_at(i32 %first)
  %copy = load %Copy, ptr %place
  %own_group = extractvalue %Copy %copy, 3
  %is_old = icmp slt i32 %own_group, %group
  %allowed = select i1 %is_old, i32 0, i32 %room
  %is_due = icmp ugt i32 %count, %allowed
  br i1 %is_due, label %finish, label %done
finish:
  %target = extractvalue %Copy %copy, 0
  %source = extractvalue %Copy %copy, 1
  %bytes = extractvalue %Copy %copy, 2
  call void @llvm.memcpy.p0.p0.i32(ptr %target, ptr %source, i32 %bytes, i1 false)
  %next = add i32 %first, 1
  store i32 %next, ptr %first_at
  br label %look
done:
  ret void
}

define internal void @start_copy(ptr addrspace(3) %shared, ptr addrspace(1) %global, i32 %bytes) alwaysinline {
  %target = addrspacecast ptr addrspace(3) %shared to ptr
  %source = addrspacecast ptr addrspace(1) %global to ptr
  call void @require_aligned(ptr %target, i32 %bytes)
  call void @require_aligned(ptr %source, i32 %bytes)
  call void @finish_copies(i32 0, i32 255)
  call void @llvm.memset.p0.i32(ptr %target, i8 -1, i32 %bytes, i1 false)
  %group_at = call ptr @own_field(i32 2)
  %group = load i32, ptr %group_at
  %end_at = call ptr @own_field(i32 4)
  %end = load i32, ptr %end_at
  %place = call ptr @ring_at(i32 %end)
  %with_target = insertvalue %Copy poison, ptr %target, 0
  %with_source = insertvalue %Copy %with_target, ptr %source, 1
  %with_bytes = insertvalue %Copy %with_source, i32 %bytes, 2
  %copy = insertvalue %Copy %with_bytes, i32 %group, 3
  store %Copy %copy, ptr %place
  %next = add i32 %end, 1
  store i32 %next, ptr %end_at
  ret void
}

define void @emulated.cp.async.ca.shared.global.4(ptr addrspace(3) %to, ptr addrspace(1) %from) {
  call void @start_copy(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 4)
  ret void
}

define void @emulated.cp.async.ca.shared.global.8(ptr addrspace(3) %to, ptr addrspace(1) %from) {
  call void @start_copy(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 8)
  ret void
}

define void @emulated.cp.async.cg.shared.global.16(ptr addrspace(3) %to, ptr addrspace(1) %from) {
  call void @start_copy(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 16)
  ret void
}

define void @emulated.cp.async.commit.group() {
  %group_at = call ptr @own_field(i32 2)
  %group = load i32, ptr %group_at
  %next = add i32 %group, 1
  store i32 %next, ptr %group_at
  ret void
}

define void @emulated.cp.async.wait.group(i32 %pending) {
  %group_at = call ptr @own_field(i32 2)
  %group = load i32, ptr %group_at
  %oldest_pending = sub i32 %group, %pending
  call void @finish_copies(i32 %oldest_pending, i32 256)
  ret void
}

; Exchanges within a warp

define internal i32 @lane() {
  %number = load i32, ptr @thread
  %lane = urem i32 %number, 32
  ret i32 %lane
}

; Shows the others these words, and returns where those of all lanes are, 64 bytes apart.
define internal ptr @exchange(<16 x i32> %words) alwaysinline {
  %half_at = call ptr @own_field(i32 1)
  %half = load i32, ptr %half_at
  %other = xor i32 %half, 1
  store i32 %other, ptr %half_at
  %all = getelementptr [32 x [16 x i32]], ptr @slots, i32 %half
  %lane = call i32 @lane()
  %own = getelementptr [16 x i32], ptr %all, i32 %lane
  store <16 x i32> %words, ptr %own
  call void @wait_for(i32 1)
  ret ptr %all
}

define i32 @emulated.shfl.sync.bfly.i32(i32 %lanes, i32 %value, i32 %distance, i32 %last) {
  %words = insertelement <16 x i32> zeroinitializer, i32 %value, i32 0
  %all = call ptr @exchange(<16 x i32> %words)
  %lane = call i32 @lane()
  %other = xor i32 %lane, %distance
  %slot = getelementptr [16 x i32], ptr %all, i32 %other
  %result = load i32, ptr %slot
  ret i32 %result
}

; Lane 8m + r shows row r of matrix m. Lane 4g + q gets elements 2q and 2q + 1 of row g of each
; matrix or, transposed, element g of rows 2q and 2q + 1.
define internal { i32, i32, i32, i32 } @load_matrices(ptr addrspace(3) %shared, i32 %by_group, i32 %by_element) alwaysinline {
  %row_at = addrspacecast ptr addrspace(3) %shared to ptr
  call void @require_aligned(ptr %row_at, i32 16)
  %row = load <4 x i32>, ptr %row_at, align 1
  %words = call <16 x i32> @llvm.vector.insert.v16i32.v4i32(<16 x i32> zeroinitializer, <4 x i32> %row, i64 0)
  %all = call ptr @exchange(<16 x i32> %words)
  %lane = call i32 @lane()
  %group = udiv i32 %lane, 4
  %quad = urem i32 %lane, 4
  %element = mul i32 %quad, 2
  %group_offset = mul i32 %group, %by_group
  %element_offset = mul i32 %element, %by_element
  %offset = add i32 %group_offset, %element_offset
  %own = getelementptr i16, ptr %all, i32 %offset
  %word0 = call i32 @pair(ptr %own, i32 0, i32 %by_element)
  %word1 = call i32 @pair(ptr %own, i32 1, i32 %by_element)
  %word2 = call i32 @pair(ptr %own, i32 2, i32 %by_element)
  %word3 = call i32 @pair(ptr %own, i32 3, i32 %by_element)
  %one = insertvalue { i32, i32, i32, i32 } poison, i32 %word0, 0
  %two = insertvalue { i32, i32, i32, i32 } %one, i32 %word1, 1
  %three = insertvalue { i32, i32, i32, i32 } %two, i32 %word2, 2
  %four = insertvalue { i32, i32, i32, i32 } %three, i32 %word3, 3
  ret { i32, i32, i32, i32 } %four
}

define internal i32 @pair(ptr %own, i32 %matrix, i32 %step) alwaysinline {
  %low_at = getelementptr [8 x [16 x i32]], ptr %own, i32 %matrix
  %high_at = getelementptr i16, ptr %low_at, i32 %step
  %low = load i16, ptr %low_at
  %high = load i16, ptr %high_at
  %first = insertelement <2 x i16> poison, i16 %low, i32 0
  %both = insertelement <2 x i16> %first, i16 %high, i32 1
  %word = bitcast <2 x i16> %both to i32
  ret i32 %word
}

define { i32, i32, i32, i32 } @emulated.ldmatrix.sync.aligned.m8n8.x4.b16.p3(ptr addrspace(3) %row) {
  %words = call { i32, i32, i32, i32 } @load_matrices(ptr addrspace(3) %row, i32 32, i32 1)
  ret { i32, i32, i32, i32 } %words
}

define { i32, i32, i32, i32 } @emulated.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3(ptr addrspace(3) %row) {
  %words = call { i32, i32, i32, i32 } @load_matrices(ptr addrspace(3) %row, i32 1, i32 32)
  ret { i32, i32, i32, i32 } %words
}

; Lane 4g + q has the terms 2q, 2q + 1, 2q + 8 and 2q + 9 of the rows g and g + 8, and of column g.
; `factors` has them as `mma` takes them: a0 to a7, and b0 to b3.
define internal { float, float, float, float } @multiply(<12 x float> %factors, float %c0, float %c1, float %c2, float %c3) alwaysinline {
  %sorted = shufflevector <12 x float> %factors, <12 x float> zeroinitializer, <16 x i32> <i32 0, i32 1, i32 4, i32 5, i32 2, i32 3, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 12, i32 12, i32 12>
  %words = bitcast <16 x float> %sorted to <16 x i32>
  %all = call ptr @exchange(<16 x i32> %words)
  %lane = call i32 @lane()
  %group = udiv i32 %lane, 4
  %quad = urem i32 %lane, 4
  %column = mul i32 %quad, 2
  %upper = getelementptr [4 x [16 x i32]], ptr %all, i32 %group
  %lower = getelementptr float, ptr %upper, i32 4
  %left = getelementptr [4 x [16 x i32]], ptr %all, i32 %column, i32 0, i32 8
  %right = getelementptr [4 x [16 x i32]], ptr %left, i32 1
  %d0 = call float @dot(ptr %upper, ptr %left, float %c0)
  %d1 = call float @dot(ptr %upper, ptr %right, float %c1)
  %d2 = call float @dot(ptr %lower, ptr %left, float %c2)
  %d3 = call float @dot(ptr %lower, ptr %right, float %c3)
  %one = insertvalue { float, float, float, float } poison, float %d0, 0
  %two = insertvalue { float, float, float, float } %one, float %d1, 1
  %three = insertvalue { float, float, float, float } %two, float %d2, 2
  %four = insertvalue { float, float, float, float } %three, float %d3, 3
  ret { float, float, float, float } %four
}

define internal <4 x float> @products(ptr %row, ptr %column, i32 %lane) alwaysinline {
  %left_at = getelementptr [16 x i32], ptr %row, i32 %lane
  %right_at = getelementptr [16 x i32], ptr %column, i32 %lane
  %left = load <4 x float>, ptr %left_at
  %right = load <4 x float>, ptr %right_at
  %products = fmul <4 x float> %left, %right
  ret <4 x float> %products
}

define internal float @dot(ptr %row, ptr %column, float %start) alwaysinline {
  %p0 = call <4 x float> @products(ptr %row, ptr %column, i32 0)
  %p1 = call <4 x float> @products(ptr %row, ptr %column, i32 1)
  %p2 = call <4 x float> @products(ptr %row, ptr %column, i32 2)
  %p3 = call <4 x float> @products(ptr %row, ptr %column, i32 3)
  %first = fadd <4 x float> %p0, %p1
  %second = fadd <4 x float> %p2, %p3
  %all = fadd <4 x float> %first, %second
  %terms = call reassoc float @llvm.vector.reduce.fadd.v4f32(float -0.0, <4 x float> %all)
  %sum = fadd float %start, %terms
  ret float %sum
}

define internal <12 x i16> @joined(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1) alwaysinline {
  %one = insertelement <6 x i32> poison, i32 %a0, i32 0
  %two = insertelement <6 x i32> %one, i32 %a1, i32 1
  %three = insertelement <6 x i32> %two, i32 %a2, i32 2
  %four = insertelement <6 x i32> %three, i32 %a3, i32 3
  %five = insertelement <6 x i32> %four, i32 %b0, i32 4
  %six = insertelement <6 x i32> %five, i32 %b1, i32 5
  %bits = bitcast <6 x i32> %six to <12 x i16>
  ret <12 x i16> %bits
}

define { float, float, float, float } @emulated.mma.m16n8k16.row.col.bf16(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, float %c0, float %c1, float %c2, float %c3) {
  %bits = call <12 x i16> @joined(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1)
  %wide = zext <12 x i16> %bits to <12 x i32>
  %shifted = shl <12 x i32> %wide, splat (i32 16)
  %factors = bitcast <12 x i32> %shifted to <12 x float>
  %sums = call { float, float, float, float } @multiply(<12 x float> %factors, float %c0, float %c1, float %c2, float %c3)
  ret { float, float, float, float } %sums
}

define { float, float, float, float } @emulated.mma.m16n8k16.row.col.f32.f32(<2 x half> %h0, <2 x half> %h1, <2 x half> %h2, <2 x half> %h3, <2 x half> %h4, <2 x half> %h5, float %c0, float %c1, float %c2, float %c3) {
  %a0 = bitcast <2 x half> %h0 to i32
  %a1 = bitcast <2 x half> %h1 to i32
  %a2 = bitcast <2 x half> %h2 to i32
  %a3 = bitcast <2 x half> %h3 to i32
  %b0 = bitcast <2 x half> %h4 to i32
  %b1 = bitcast <2 x half> %h5 to i32
  %bits = call <12 x i16> @joined(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1)
  ; By hand, since not every CPU has an instruction: move the fields, then mend the exponent's bias.
  %signed = sext <12 x i16> %bits to <12 x i32>
  %moved = shl <12 x i32> %signed, splat (i32 13)
  %fields = and <12 x i32> %moved, splat (i32 u0x8FFFE000)
  %exponent = and <12 x i32> %signed, splat (i32 u0x7C00)
  %is_special = icmp eq <12 x i32> %exponent, splat (i32 u0x7C00)
  %special = or <12 x i32> %fields, splat (i32 u0x7F800000)
  %chosen = select <12 x i1> %is_special, <12 x i32> %special, <12 x i32> %fields
  %small = bitcast <12 x i32> %chosen to <12 x float>
  %factors = fmul <12 x float> %small, splat (float 0x46F0000000000000)
  %sums = call { float, float, float, float } @multiply(<12 x float> %factors, float %c0, float %c1, float %c2, float %c3)
  ret { float, float, float, float } %sums
}
