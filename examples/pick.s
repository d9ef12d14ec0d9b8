// int pick(const int *values, int index): the value at that index, or 0 if the index is negative.
        .globl  pick
pick:   tbnz    w1, #31, .Lnone
        ldr     w0, [x0, w1, sxtw 2]
        ret
.Lnone: mov     w0, 0
        ret
