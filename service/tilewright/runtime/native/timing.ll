; Calls a kernel again and again and drops its results. Returns the first fault's status.
define i32 @tilewright_repeat(ptr %kernel, ptr %arguments, ptr %details, i64 %calls) {
start:
  br label %look
look:
  %left = phi i64 [%calls, %start], [%fewer, %call]
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %call, label %done
call:
  %status = call i32 %kernel(ptr %arguments, ptr null, ptr %details)
  %fewer = sub i64 %left, 1
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %look, label %done
done:
  %result = phi i32 [0, %look], [%status, %call]
  ret i32 %result
}
