; pipeline: hedra-cpu{always threads=false}
; flags: --emit=llvm
; The guard and the new loop are linked into the host, whose other contents stay.
target triple = "x86_64-pc-linux-gnu"

@calls = global i32 0

define void @twice(ptr %a) "target-cpu"="x86-64-v3" {
entry:
  store i32 1, ptr @calls
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %p = getelementptr inbounds float, ptr %a, i64 %i
  %x = load float, ptr %p
  %y = fadd float %x, %x
  store float %y, ptr %p
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, 64
  br i1 %more, label %loop, label %done
done:
  ret void
}
