# Instructions that the C files here do not compile to. Each is a seed for `forklift dataset`, and none is ever run as a program.
        .irp    name, bset, bclr, binv, bext
        \name   a0, a1, a2
        \name\()i a0, a1, 5
        .endr
        .irp    name, clmul, clmulh, clmulr
        \name   a0, a1, a2
        .endr

# Floats of 16 bits.
        flh     fa0, 2(a1)
        fsh     fa0, 2(a1)
        .irp    name, fadd, fsub, fmul, fdiv, fmin, fmax, fsgnj, fsgnjn, fsgnjx
        \name\().h fa0, fa1, fa2
        .endr
        .irp    name, fmadd, fmsub, fnmadd, fnmsub
        \name\().h fa0, fa1, fa2, fa3
        .endr
        .irp    name, feq, flt, fle
        \name\().h a0, fa1, fa2
        .endr
        .irp    name, fsqrt.h, fmv.h, fneg.h, fabs.h, fcvt.s.h, fcvt.d.h, fcvt.h.s, fcvt.h.d
        \name   fa0, fa1
        .endr
        .irp    integer, w, wu, l, lu
        fcvt.h.\integer fa0, a1
        fcvt.\integer\().h a0, fa1
        fcvt.\integer\().h a0, fa1, rtz
        .endr
        fmv.h.x fa0, a1
        fmv.x.h a0, fa1
        fclass.h a0, fa1
