; The threads that run parallel loops.
;
; A loop's lanes are offered, one to each worker, and the caller runs the first. It then takes back
; and runs each lane that has not been started, so it never waits for a thread that has no core,
; could not be made, or stayed behind in a fork. One caller at a time has the workers; the others
; run all their lanes themselves. Whoever waits spins briefly and then sleeps: yielding would hand
; a busy neighbour the core for milliseconds.

; state, function, lane, next worker, thread, the cores on which the caller and the worker were
; last seen, and the semaphores of the worker and of the caller
%Worker = type { i64, ptr, ptr, ptr, i64, [2 x i32], [4 x i64], [4 x i64] }
; The states: 0 idle, 1 asleep, 2 offered, 3 running, 4 running while the caller sleeps, 5 dismissed

@taken = internal global i64 0, align 64
@first = internal global ptr null
; The process whose threads the workers are.
@owner = internal global i32 0
@__dso_handle = external global i8

declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @__cxa_atexit(ptr, ptr, ptr)
declare i32 @getpid()
declare i32 @sched_getcpu()
declare i32 @timespec_get(ptr, i32)
declare i32 @sem_init(ptr, i32, i32)
declare i32 @sem_wait(ptr)
declare i32 @sem_post(ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define internal ptr @next(ptr %worker) {
  %field = getelementptr %Worker, ptr %worker, i64 0, i32 3
  ret ptr %field
}

define internal ptr @thread(ptr %worker) {
  %field = getelementptr %Worker, ptr %worker, i64 0, i32 4
  ret ptr %field
}

define internal ptr @wake_worker(ptr %worker) {
  %field = getelementptr %Worker, ptr %worker, i64 0, i32 6
  ret ptr %field
}

define internal ptr @wake_caller(ptr %worker) {
  %field = getelementptr %Worker, ptr %worker, i64 0, i32 7
  ret ptr %field
}

; The side is 0 for the caller and 1 for the worker.
define internal void @note_core(ptr %worker, i32 %side) {
  %core = call i32 @sched_getcpu()
  %field = getelementptr %Worker, ptr %worker, i64 0, i32 5, i32 %side
  store atomic i32 %core, ptr %field monotonic, align 4
  ret void
}

; How many nanoseconds to spin: none on the core of the side that is waited for.
define internal i64 @patience(ptr %worker, i32 %side) {
  %own = call i32 @sched_getcpu()
  %field = getelementptr %Worker, ptr %worker, i64 0, i32 5, i32 %side
  %theirs = load atomic i32, ptr %field monotonic, align 4
  %shared = icmp eq i32 %own, %theirs
  %patience = select i1 %shared, i64 0, i64 200000
  ret i64 %patience
}

define internal i1 @change(ptr %word, i64 %old, i64 %new) {
  %pair = cmpxchg ptr %word, i64 %old, i64 %new acq_rel acquire
  %changed = extractvalue { i64, i1 } %pair, 1
  ret i1 %changed
}

; Sets the state, and wakes whoever slept in the one before.
define internal void @announce(ptr %worker, i64 %new, i64 %sleeping, ptr %semaphore) {
  %old = atomicrmw xchg ptr %worker, i64 %new acq_rel
  %slept = icmp eq i64 %old, %sleeping
  br i1 %slept, label %wake, label %done
wake:
  call i32 @sem_post(ptr %semaphore)
  br label %done
done:
  ret void
}

define internal i64 @nanoseconds() {
  %moment = alloca [2 x i64]
  call i32 @timespec_get(ptr %moment, i32 1)
  %seconds = load i64, ptr %moment
  %rest.field = getelementptr i64, ptr %moment, i64 1
  %rest = load i64, ptr %rest.field
  %whole = mul i64 %seconds, 1000000000
  %sum = add i64 %whole, %rest
  ret i64 %sum
}

; Returns once the state is neither of the two. It spins in the first, then sleeps in the second.
; Reading the clock also paces the spinning.
define internal i64 @await(ptr %worker, i64 %awake, i64 %asleep, ptr %semaphore, i32 %side) {
start:
  %since = call i64 @nanoseconds()
  br label %look
look:
  %state = load atomic i64, ptr %worker acquire, align 8
  %spins = icmp eq i64 %state, %awake
  br i1 %spins, label %spin, label %other
spin:
  %now = call i64 @nanoseconds()
  %waited = sub i64 %now, %since
  %patience = call i64 @patience(ptr %worker, i32 %side)
  %patient = icmp ult i64 %waited, %patience
  br i1 %patient, label %look, label %tire
tire:
  call i1 @change(ptr %worker, i64 %awake, i64 %asleep)
  br label %look
other:
  %sleeps = icmp eq i64 %state, %asleep
  br i1 %sleeps, label %sleep, label %done
sleep:
  call i32 @sem_wait(ptr %semaphore)
  br label %woken
woken:
  %later = load atomic i64, ptr %worker acquire, align 8
  %still = icmp eq i64 %later, %asleep
  br i1 %still, label %sleep, label %done
done:
  %result = phi i64 [%state, %other], [%later, %woken]
  ret i64 %result
}

define internal void @run(ptr %worker) {
  %function.field = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %function = load ptr, ptr %function.field
  %lane.field = getelementptr %Worker, ptr %worker, i64 0, i32 2
  %lane = load ptr, ptr %lane.field
  call void %function(ptr %lane)
  ret void
}

define internal ptr @work(ptr %worker) {
  %own = call ptr @wake_worker(ptr %worker)
  %callers = call ptr @wake_caller(ptr %worker)
  br label %wait
wait:
  %state = call i64 @await(ptr %worker, i64 0, i64 1, ptr %own, i32 0)
  %dismissed = icmp eq i64 %state, 5
  br i1 %dismissed, label %done, label %claim
claim:
  call void @note_core(ptr %worker, i32 1)
  %claimed = call i1 @change(ptr %worker, i64 2, i64 3)
  br i1 %claimed, label %run, label %wait
run:
  call void @run(ptr %worker)
  call void @announce(ptr %worker, i64 0, i64 4, ptr %callers)
  br label %wait
done:
  ret ptr null
}

; Null if there is no memory. Its stack has the 8 MiB that kernels count on.
define internal ptr @hire() {
  %options = alloca [16 x i64]
  ; With room behind it, so that no other worker shares its cache lines.
  %worker = call ptr @calloc(i64 256, i64 1)
  %failed = icmp eq ptr %worker, null
  br i1 %failed, label %done, label %prepare
prepare:
  %owner = load i32, ptr @owner
  %is.first = icmp eq i32 %owner, 0
  br i1 %is.first, label %register, label %start
register:
  %process = call i32 @getpid()
  store i32 %process, ptr @owner
  call i32 @__cxa_atexit(ptr @dismiss, ptr null, ptr @__dso_handle)
  br label %start
start:
  %own = call ptr @wake_worker(ptr %worker)
  call i32 @sem_init(ptr %own, i32 0, i32 0)
  %callers = call ptr @wake_caller(ptr %worker)
  call i32 @sem_init(ptr %callers, i32 0, i32 0)
  call i32 @pthread_attr_init(ptr %options)
  call i32 @pthread_attr_setstacksize(ptr %options, i64 8388608)
  %thread = call ptr @thread(ptr %worker)
  %error = call i32 @pthread_create(ptr %thread, ptr %options, ptr @work, ptr %worker)
  call i32 @pthread_attr_destroy(ptr %options)
  %started = icmp eq i32 %error, 0
  br i1 %started, label %done, label %threadless
threadless:
  store i64 0, ptr %thread
  br label %done
done:
  ret ptr %worker
}

; A forked process starts over with no workers.
define internal void @notice_fork() {
  %owner = load i32, ptr @owner
  %process = call i32 @getpid()
  %same = icmp eq i32 %owner, %process
  br i1 %same, label %done, label %forget
forget:
  store ptr null, ptr @first
  store i32 %process, ptr @owner
  br label %done
done:
  ret void
}

; Ends the threads, before their code is unloaded or the process ends.
define internal void @dismiss() {
start:
  %unused = call i1 @change(ptr @taken, i64 0, i64 1)
  br i1 %unused, label %check, label %done
check:
  call void @notice_fork()
  br label %look
look:
  %worker = load ptr, ptr @first
  %none = icmp eq ptr %worker, null
  br i1 %none, label %done, label %end
end:
  %own = call ptr @wake_worker(ptr %worker)
  call void @announce(ptr %worker, i64 5, i64 1, ptr %own)
  %thread.field = call ptr @thread(ptr %worker)
  %thread = load i64, ptr %thread.field
  %exists = icmp ne i64 %thread, 0
  br i1 %exists, label %join, label %drop
join:
  call i32 @pthread_join(i64 %thread, ptr null)
  br label %drop
drop:
  %link = call ptr @next(ptr %worker)
  %following = load ptr, ptr %link
  store ptr %following, ptr @first
  call void @free(ptr %worker)
  br label %look
done:
  ret void
}

; Offers lanes from the second on. Returns the number of the first that found no worker.
define internal i64 @offer(ptr %function, ptr %lanes, i64 %distance, i64 %count) {
start:
  br label %look
look:
  %number = phi i64 [1, %start], [%onward, %give]
  %link = phi ptr [@first, %start], [%following, %give]
  %more = icmp slt i64 %number, %count
  br i1 %more, label %find, label %done
find:
  %known = load ptr, ptr %link
  %missing = icmp eq ptr %known, null
  br i1 %missing, label %hire, label %give
hire:
  %new = call ptr @hire()
  store ptr %new, ptr %link
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %done, label %give
give:
  %worker = phi ptr [%known, %find], [%new, %hire]
  %function.field = getelementptr %Worker, ptr %worker, i64 0, i32 1
  store ptr %function, ptr %function.field
  %offset = mul i64 %number, %distance
  %lane = getelementptr i8, ptr %lanes, i64 %offset
  %lane.field = getelementptr %Worker, ptr %worker, i64 0, i32 2
  store ptr %lane, ptr %lane.field
  call void @note_core(ptr %worker, i32 0)
  %own = call ptr @wake_worker(ptr %worker)
  call void @announce(ptr %worker, i64 2, i64 1, ptr %own)
  %onward = add i64 %number, 1
  %following = call ptr @next(ptr %worker)
  br label %look
done:
  ret i64 %number
}

; Goes over the workers that had an offer: to take back what is left, or else to wait for them.
; Returns whether it took one back.
define internal i1 @collect(i64 %offered, i1 %waits) {
start:
  br label %look
look:
  %number = phi i64 [1, %start], [%onward, %advance]
  %link = phi ptr [@first, %start], [%following, %advance]
  %any = phi i1 [false, %start], [%some, %advance]
  %more = icmp slt i64 %number, %offered
  br i1 %more, label %choose, label %done
choose:
  %worker = load ptr, ptr %link
  br i1 %waits, label %wait, label %take
take:
  %taken = call i1 @change(ptr %worker, i64 2, i64 0)
  br i1 %taken, label %run, label %advance
run:
  call void @run(ptr %worker)
  br label %advance
wait:
  %callers = call ptr @wake_caller(ptr %worker)
  call i64 @await(ptr %worker, i64 3, i64 4, ptr %callers, i32 1)
  br label %advance
advance:
  %some = phi i1 [%any, %take], [true, %run], [%any, %wait]
  %onward = add i64 %number, 1
  %following = call ptr @next(ptr %worker)
  br label %look
done:
  ret i1 %any
}

define internal void @run_here(ptr %function, ptr %lanes, i64 %distance, i64 %from, i64 %to) {
start:
  br label %look
look:
  %number = phi i64 [%from, %start], [%onward, %run]
  %more = icmp slt i64 %number, %to
  br i1 %more, label %run, label %done
run:
  %offset = mul i64 %number, %distance
  %lane = getelementptr i8, ptr %lanes, i64 %offset
  call void %function(ptr %lane)
  %onward = add i64 %number, 1
  br label %look
done:
  ret void
}

; Calls the function once for each of two or more lanes, which lie `distance` bytes apart.
define void @tilewright_parallel(ptr %function, ptr %lanes, i64 %distance, i64 %count) {
  %mine = call i1 @change(ptr @taken, i64 0, i64 1)
  br i1 %mine, label %share, label %alone
alone:
  call void @run_here(ptr %function, ptr %lanes, i64 %distance, i64 0, i64 %count)
  ret void
share:
  %offered = call i64 @offer(ptr %function, ptr %lanes, i64 %distance, i64 %count)
  call void %function(ptr %lanes)
  call void @run_here(ptr %function, ptr %lanes, i64 %distance, i64 %offered, i64 %count)
  %missed = call i1 @collect(i64 %offered, i1 false)
  call i1 @collect(i64 %offered, i1 true)
  br i1 %missed, label %suspect, label %done
suspect:
  call void @notice_fork()
  br label %done
done:
  store atomic i64 0, ptr @taken release, align 8
  ret void
}
