.section .text.member, "ax"
.globl member
member:
    ret
.section .text.forced, "ax"
.globl forced
forced:
    ret
