; pipeline: poly-raise{granularity=scalar-indep},poly-import-jscop{postfix=partial},poly-check
; flags: --no-prepare
; A region with two ways out feeds a phi. The file moves the phi into `out`, and writes it there for even i0 only.
; The phi's value is selected before the conditional store.
define void @clamp(ptr %in, i64 %n, ptr %out) {
entry:
  br label %test

test:
  %i = phi i64 [ 1, %entry ], [ %next, %join ]
  %from = getelementptr inbounds i32, ptr %in, i64 %i
  %x = load i32, ptr %from
  %is.low = icmp slt i32 %x, 0
  br i1 %is.low, label %low, label %high

low:
  %flipped = sub i32 -100, %x
  br label %join

high:
  %tripled = mul i32 %x, 3
  br label %join

join:
  %y = phi i32 [ %flipped, %low ], [ %tripled, %high ]
  %to = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %to
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %test

exit:
  ret void
}
