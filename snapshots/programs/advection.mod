!mod$ v1 sum:5818b5ea88c2166a
module advection
contains
subroutine upwind_kernel(n,m,steps,wind,q)
integer(4),intent(in)::n
integer(4),intent(in)::m
integer(4),intent(in)::steps
real(8),intent(in)::wind(0_8:int(n-1_4,kind=8),0_8:int(m-1_4,kind=8))
real(8),intent(inout)::q(0_8:int(n-1_4,kind=8),0_8:int(m-1_4,kind=8))
end
end
