// Instructions that the C files here do not compile to. Each is a seed for `forklift dataset`, and none is ever run as a program.

// Ciphers, hashes and checksums.
        .irp    name, aese, aesd, aesmc, aesimc
        \name   v0.16b, v1.16b
        .endr
        .irp    name, sha1c, sha1p, sha1m
        \name   q0, s1, v2.4s
        .endr
        sha1h   s0, s1
        sha1su1 v0.4s, v1.4s
        sha256su0 v0.4s, v1.4s
        sm4e    v0.4s, v1.4s
        .irp    name, sha1su0, sha256su1, sm4ekey, sm3partw1, sm3partw2
        \name   v0.4s, v1.4s, v2.4s
        .endr
        sha256h q0, q1, v2.4s
        sha256h2 q0, q1, v2.4s
        sha512h q0, q1, v2.2d
        sha512h2 q0, q1, v2.2d
        sha512su0 v0.2d, v1.2d
        sha512su1 v0.2d, v1.2d, v2.2d
        sm3ss1  v0.4s, v1.4s, v2.4s, v3.4s
        .irp    name, sm3tt1a, sm3tt1b, sm3tt2a, sm3tt2b
        .irp    i, 0, 1, 2, 3
        \name   v0.4s, v1.4s, v2.s[\i]
        .endr
        .endr
        eor3    v0.16b, v1.16b, v2.16b, v3.16b
        bcax    v0.16b, v1.16b, v2.16b, v3.16b
        rax1    v0.2d, v1.2d, v2.2d
        xar     v0.2d, v1.2d, v2.2d, #5
        pmul    v0.16b, v1.16b, v2.16b
        pmul    v0.8b, v1.8b, v2.8b
        pmull   v0.8h, v1.8b, v2.8b
        pmull2  v0.8h, v1.16b, v2.16b
        pmull   v0.1q, v1.1d, v2.1d
        pmull2  v0.1q, v1.2d, v2.2d
        .irp    name, crc32, crc32c
        \name\()b w0, w1, w2
        \name\()h w0, w1, w2
        \name\()w w0, w1, w2
        \name\()x w0, w1, x2
        .endr

// Dot products, and doubled products that accumulate.
        .irp    name, sdot, udot, usdot
        \name   v0.4s, v1.16b, v2.16b
        \name   v0.2s, v1.8b, v2.8b
        .irp    i, 0, 1, 2, 3
        \name   v0.4s, v1.16b, v2.4b[\i]
        .endr
        .endr
        .irp    name, sqrdmlah, sqrdmlsh
        .irp    lanes, 4h, 8h, 2s, 4s
        \name   v0.\lanes, v1.\lanes, v2.\lanes
        .endr
        \name   v0.8h, v1.8h, v2.h[1]
        \name   v0.4s, v1.4s, v2.s[1]
        .endr

// Lanes that saturate or round.
        .irp    name, sqadd, uqsub, sqshl, uqshl, srshl, urshl, sqrshl, uqrshl, shadd, urhadd, uhsub, saba, smaxp, uminp
        .irp    lanes, 8b, 16b, 8h, 4s
        \name   v0.\lanes, v1.\lanes, v2.\lanes
        .endr
        .endr
        .irp    name, sqdmulh, sqrdmulh
        .irp    lanes, 4h, 8h, 2s, 4s
        \name   v0.\lanes, v1.\lanes, v2.\lanes
        .endr
        \name   v0.8h, v1.8h, v2.h[1]
        \name   v0.4s, v1.4s, v2.s[1]
        .endr
        .irp    name, sqdmull, sqdmlal, sqdmlsl
        \name   v0.4s, v1.4h, v2.4h
        \name   v0.2d, v1.2s, v2.2s
        \name   v0.4s, v1.4h, v2.h[1]
        .endr
        .irp    name, rshrn, sqshrn, sqshrun, uqshrn, sqrshrn, sqrshrun, uqrshrn
        \name   v0.8b, v1.8h, #3
        \name   v0.4h, v1.4s, #3
        \name   v0.2s, v1.2d, #3
        .endr
        .irp    name, sqshlu, sqshl, srshr, ursra, sli, sri
        \name   v0.8h, v1.8h, #3
        \name   v0.4s, v1.4s, #3
        .endr
        .irp    name, sqabs, sqneg, suqadd, usqadd, cls, urecpe, ursqrte, frecpe, frsqrte
        \name   v0.4s, v1.4s
        .endr
        .irp    name, raddhn, rsubhn
        \name   v0.8b, v1.8h, v2.8h
        .endr
        .irp    name, frecps, frsqrts, fmulx
        \name   v0.4s, v1.4s, v2.4s
        \name   d0, d1, d2
        .endr
        .irp    name, fmaxv, fminv, fmaxnmv, fminnmv
        \name   s0, v1.4s
        .endr
        .irp    name, tbl, tbx
        \name   v0.8b, {v1.16b}, v5.8b
        \name   v0.8b, {v1.16b, v2.16b}, v5.8b
        \name   v0.16b, {v1.16b, v2.16b, v3.16b, v4.16b}, v5.16b
        .endr

// Floats of 16 bits.
        .irp    name, fadd, fsub, fmul, fdiv, fmax, fmin, fmaxnm, fminnm, fabd, fcmeq, fcmge, fcmgt, frecps, frsqrts
        \name   h0, h1, h2
        \name   v0.4h, v1.4h, v2.4h
        \name   v0.8h, v1.8h, v2.8h
        .endr
        .irp    name, fmla, fmls, faddp
        \name   v0.4h, v1.4h, v2.4h
        \name   v0.8h, v1.8h, v2.8h
        .endr
        .irp    name, fabs, fneg, fsqrt, frinta, frintm, frintn, frintp, frintz, frecpe, frsqrte, scvtf, ucvtf, fcvtzs, fcvtzu
        \name   h0, h1
        \name   v0.8h, v1.8h
        .endr
        .irp    name, fmadd, fmsub, fnmadd, fnmsub
        \name   h0, h1, h2, h3
        .endr
        .irp    name, fmaxv, fminv, fmaxnmv, fminnmv
        \name   h0, v1.8h
        \name   h0, v1.4h
        .endr
        fmla    v0.8h, v1.8h, v2.h[3]
        fmul    v0.8h, v1.8h, v2.h[3]
        fcmp    h0, h1
        fcmpe   h0, #0.0
        fcsel   h0, h1, h2, lt
        fmov    h0, w1
        fmov    w0, h1
        fmov    h0, #1.5
        scvtf   h0, w1
        ucvtf   h0, x1
        fcvtzs  w0, h1
        fcvtzu  x0, h1

// Atomics.
        casp    x0, x1, x2, x3, [x4]
        casp    w0, w1, w2, w3, [x4]
        .irp    name, ldxp, ldaxp
        \name   x0, x1, [x2]
        \name   w0, w1, [x2]
        .endr
        .irp    name, ldapr, ldaprb, ldaprh, ldapur, stlur
        \name   w0, [x1]
        .endr
        ldapr   x0, [x1]
        ldapur  x0, [x1, #8]
        stlur   x0, [x1, #8]
