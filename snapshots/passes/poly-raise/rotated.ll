; pipeline: poly-raise,poly-print-loops
; flags: --no-prepare -o /dev/null
; Loops that test at their foot, with a bumped pointer, as an optimiser leaves them.
define void @fill(ptr %a, i64 %n) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %row, label %done
row:
  %i = phi i64 [ 0, %entry ], [ %i.next, %row.end ]
  %start = phi ptr [ %a, %entry ], [ %start.next, %row.end ]
  br label %cell
cell:
  %j = phi i64 [ 0, %row ], [ %j.next, %cell ]
  %p = getelementptr inbounds i64, ptr %start, i64 %j
  store i64 %i, ptr %p
  %j.next = add nuw nsw i64 %j, 1
  %full = icmp eq i64 %j.next, 16
  br i1 %full, label %row.end, label %cell
row.end:
  %start.next = getelementptr inbounds i8, ptr %start, i64 128
  %i.next = add nuw nsw i64 %i, 1
  %more = icmp slt i64 %i.next, %n
  br i1 %more, label %row, label %done
done:
  ret void
}
