//! The idioms of tuned code: saturating and rounding lanes, estimates, ciphers, hashes and string comparisons.
//! Most are one instruction's meaning in all but name. Each has few fillings, so they are cheap to try.

use super::common::Row;

#[rustfmt::skip]
pub const SPECIAL: &[Row] = &[
    // A pointer that steps either way, and turns through a carry.
    ("pf<i1>", "$N = 1|2|4|8; add t0 select t1 sub 0 $N $N", ""),
    ("pcf", "$X = or zext {T} t0 shl zext {T} t2 {B}; $S = add {B} 1; $N = zext {T} and t1 {C}|zext {T} urem and t1 {C} $S; trunc {W} {op}",
        "or shl $X $N lshr $X sub $S $N|or lshr $X $N shl $X sub $S $N"),
    ("pp", "{op} t0 t1", "pdep|pext"),
    ("p", "fshl bswap t0 bswap t0 32", ""),
    ("pc", "and lshr t0 and t1 {M} 1", ""),
    ("ppp", "xor t0 {op}", "xor t1 t2|and t1 xor t2 -1"),
    ("pp", "{op}", "xor t0 fshl t1 t1 1|xor uadd.sat xor t0 min t1 min|xor sadd.sat xor t0 min t1 min"),
    ("ppi", "fshr xor t0 t1 xor t0 t1 t2", ""),

    // Doubled products in fixed point, rounded or not. Only the least number squared does not fit.
    ("pv", "$P = fshl smulh t0 t1 mul t0 t1 1; $X = $P|add $P and lshr mul t0 t1 sub {B} 2 1; {op}", "$X|select eq {T} $X min max $X"),
    ("ppv", "$X = add fshl smulh t1 t2 mul t1 t2 1 and lshr mul t1 t2 sub {B} 2 1; select eq {T} $X min ssub.sat t0 min sadd.sat t0 $X", ""),
    ("ppv", "$X = sub xor fshl smulh t1 t2 mul t1 t2 1 -1 sext {V} ule {T} shl mul t1 t2 1 min; sadd.sat t0 $X", ""),
    ("vv", "sadd.sat mul t0 t1 mul t0 t1", ""),
    ("pwv", "{op} t0 sadd.sat mul t1 t2 mul t1 t2", "sadd.sat|ssub.sat"),
    // Shifts by a signed byte, which may round on the way down and saturate on the way up.
    ("pp", "$N = ashr shl t1 sub {B} 8 sub {B} 8; $A = {op}shr t0 sub 0 $N; $D = $A|add $A and {op}shr t0 xor $N -1 1; \
        $U = shl|sshl.sat|ushl.sat; select slt {T} $N 0 $D $U t0 $N", "a|l"),
    // The products of bytes, summed by fours. Those of two bytes fit in 16 bits.
    ("ppv", "$S = ashr|lshr; $U = ashr|lshr; $X = bitcast {T} t1; $Y = bitcast {T} t2; \
        $E = bitcast {P} mul $S shl $X 8 8 $U shl $Y 8 8; $O = bitcast {P} mul $S $X 8 $U $Y 8; \
        add t0 add add {op} shl $E 16 16 {op} $E 16 add {op} shl $O 16 16 {op} $O 16", "ashr|lshr"),
    // Sums of four distances between bytes, in a window that slides.
    ("p<v16i8>p<v4i32>", "$A = t0|shuffle v16i8 t0 t0 4 5 6 7 8 9 10 11 12 13 14 15 0 1 2 3; \
        $K = bitcast i32 extract v4i32 t1 {op}; $D = abs sub zext v8i8 shuffle v16i8 $A $A; $S = splat zext i8 extract v4i8 $K; \
        add add $D 0 1 2 3 4 5 6 7 $S 0 $D 1 2 3 4 5 6 7 8 $S 1 add $D 2 3 4 5 6 7 8 9 $S 2 $D 3 4 5 6 7 8 9 10 $S 3", "0|1|2|3"),
    // Tables of up to four vectors, for half a vector of indices, or with old values where an index is too large.
    ("p<v16i8>p<v16i8>p", "$L = lookup t0 t1; $N = 16; {op}", KEPT_OR_NOT),
    ("p<v16i8>p<v16i8>pp<v16i8>", "$L = or lookup t0 t1 lookup t3 sub t1 16; $N = 32; {op}", KEPT_OR_NOT),
    ("p<v16i8>p<v16i8>pp<v16i8>p<v16i8>",
        "$L = or or lookup t0 t1 lookup t3 sub t1 16 lookup t4 sub t1 32; $N = 48; {op}", KEPT_OR_NOT),
    ("p<v16i8>p<v16i8>pp<v16i8>p<v16i8>p<v16i8>",
        "$L = or or or lookup t0 t1 lookup t3 sub t1 16 lookup t4 sub t1 32 lookup t5 sub t1 48; $N = 64; {op}", KEPT_OR_NOT),
    ("p<v8i8>p<v8i8>", "lookup t0 and t1 135", ""),
    // Lanes from memory, each at an index of its own, where the sign of a mask says so.
    ("ppp<i64>v<{V32}>", "$M = slt {T} t0 0; select $M gather {V32} t3 $M add t2 k0 k1 t1", ""),
    ("ppp<i64>p<{V64}>", "$M = slt {T} t0 0; select $M gather {V64} t3 $M add t2 k0 k1 t1", ""),

    // Floats. An estimate takes a denormal for zero, and a step towards a better one takes infinity times zero for zero.
    ("p", "{op} t0", "recip.estimate|rsqrt.estimate|urecip.estimate|ursqrt.estimate"),
    ("p", "fdiv {=1} {op} select folt {T} fabs t0 {least normal} copysign 0 t0 t0", "|sqrt"),
    ("pv", "$Z = and funo {T} fmul t0 t1 0 ford {T} t0 t1; $G = fogt {T} fabs t0 fabs t1; select $Z {op}",
        "fmul copysign {=2} t0 copysign {=1} t1 fmul t0 t1|{=2} fma fneg t0 t1 {=2}\
        |{=1.5} fma fmul select $G t0 t1 {=-0.5} select $G t1 t0 {=1.5}"),
    ("p", "$X = bitcast {T} t0; select funo {T} t0 t0 fadd t0 t0 \
        bitcast {I} or and $X min umin and xor $X -1 {infinity} sub {infinity} {least normal}", ""),
    ("vv", "{op} t0 t1", "minnum|maxnum"),
    // The sum of the products that an immediate picks, in the lanes that it picks.
    ("pp", "$K = shuffle v8i1 bitcast i8 k0 0; $P = select $K 4 5 6 7 fmul t0 t1 0; $S = fadd $P shuffle {T} $P $P 1 0 3 2; \
        select $K 0 1 2 3 fadd $S shuffle {T} $S $S 2 3 0 1 0", ""),
    ("pp", "$K = shuffle v8i1 bitcast i8 k0 0; $P = select $K 4 5 fmul t0 t1 0; select $K 0 1 fadd $P shuffle {T} $P $P 1 0 0", ""),
    ("p", "$D = {directions}; sqrt.$D t0", ""),
    ("pp", "$D = {directions}; {op}.$D t0 t1", "fadd|fsub|fmul|fdiv"),
    ("ppp", "$D = {directions}; fma.$D {op}", "t0 t1 t2|fneg t0 t1 t2|t0 t1 fneg t2|fneg t0 t1 fneg t2"),

    // Carry-less products.
    ("pp", "clmul t0 t1", ""),
    ("ww", "clmul t0 t1", ""),
    ("pp", "$P = clmul zext {T} t0 zext {T} t1; trunc {W} lshr $P {op}", "{B}|{M}"),
    ("p<v2i64>p<v2i64>", "$A = 0|1; bitcast i128 clmul zext i64 extract v2i64 t0 $A zext i64 extract v2i64 t1 {op}", "0|1"),

    // AES and SM4.
    ("p", "{op} t0", "aes.mix|aes.unmix"),
    ("pp", "xor {op} t0 t1", "aes.round|aes.unround|aes.mix aes.round|aes.unmix aes.unround"),
    ("pp", "{op} xor t0 t1", "aes.round|aes.unround"),
    ("p", "xor shuffle v16i8 aes.round t0 0 4 1 14 11 1 14 11 4 12 9 6 3 9 6 3 12 bitcast v2i64 shl and k0 255 32", ""),
    ("pp", "{op} t0 t1", "sm4.rounds|sm4.keys"),
    // SHA-1, with A in the top lane and then in the lowest.
    ("pp", "sha1.{op}", "choose t0 add t1 1518500249|parity t0 add t1 1859775393|majority t0 add t1 2400959708|parity t0 add t1 3395469782"),
    ("ppp<i32>", "$V = shuffle v4i32; $X = sha1.{op} $V t0 0 3 2 1 0 $V add t1 insert 0 t2 0 0 3 2 1 0; $V $X 0 3 2 1 0", "choose|parity|majority"),
    ("pp", "add t1 shuffle v4i32 fshr t0 t0 2 0 4 4 4 3", ""),
    ("ppp", "xor xor shuffle v2i64 t0 t1 1 2 t0 t2", ""),
    ("pp", "$A = xor t0 shuffle v4i32 t1 0 4 0 1 2; $X = fshl $A $A 1; xor $X shuffle v4i32 fshl $X $X 1 0 3 4 4 4", ""),
    ("pp", "$A = xor t0 shuffle v4i32 t1 0 1 2 3 4; $X = fshl $A $A 1; xor $X shuffle v4i32 fshl $X $X 1 0 4 4 4 0", ""),
    // SHA-256: two rounds, four rounds, and the schedule.
    ("ppp", "sha256.rounds t0 t1 t2", ""),
    ("ppp", "$V = shuffle v4i32; $A = $V t0 t1 5 4 1 0; $B = sha256.rounds $V t0 t1 7 6 3 2 $A t2; \
        $V sha256.rounds $A $B $V t2 0 2 3 0 1 $B {op}", "3 2 7 6|1 0 5 4"),
    ("pp", "$X = shuffle v4i32 t0 t1 1 2 3 4; add t0 xor xor fshr $X $X 7 fshr $X $X 18 lshr $X 3", ""),
    ("ppp", "$A = {op}; $X = shuffle v4i32 t1 0 2 3 4 4; $B = add $A xor xor fshr $X $X 17 fshr $X $X 19 lshr $X 10; \
        $Y = shuffle v4i32 $B 0 4 4 0 1; add $B xor xor fshr $Y $Y 17 fshr $Y $Y 19 lshr $Y 10", "t0|add t0 shuffle v4i32 t2 t1 1 2 3 4"),
    // SHA-512.
    ("ppp", "$G = extract v2i64; $X = $G t1 0; $Y = $G t2 1; \
        $H = add add xor $G t1 1 and $Y xor $X $G t1 1 xor xor fshr $Y $Y 14 fshr $Y $Y 18 fshr $Y $Y 41 $G t0 1; $E = add $H $G t2 0; \
        insert splat $H add add xor $X and $E xor $Y $X xor xor fshr $E $E 14 fshr $E $E 18 fshr $E $E 41 $G t0 0 0", ""),
    ("ppp", "$G = extract v2i64; $X = $G t2 0; $Y = $G t2 1; \
        $H = add add xor and $G t1 0 xor $X $Y and $X $Y xor xor fshr $X $X 28 fshr $X $X 34 fshr $X $X 39 $G t0 1; \
        insert splat $H add add xor and $H xor $X $Y and $X $Y xor xor fshr $H $H 28 fshr $H $H 34 fshr $H $H 39 $G t0 0 0", ""),
    ("pp", "$X = shuffle v2i64 t0 t1 1 2; add t0 xor xor fshr $X $X 1 fshr $X $X 8 lshr $X 7", ""),
    ("ppp", "add add t0 t2 xor xor fshr t1 t1 19 fshr t1 t1 61 lshr t1 6", ""),
    // SM3.
    ("ppp", "$S = add add fshl t0 t0 12 t1 t2; shuffle v4i32 fshl $S $S 7 0 4 4 4 3", ""),
    ("ppl<i32>", "$G = extract v4i32; $A = $G t0 3; $B = $G t0 2; $C = $G t0 1; $F = xor xor $A $B $C|xor and $A xor $B $C and $B $C; \
        insert insert shuffle v4i32 t0 0 1 2 3 4 fshl $B $B 9 1 add add $F $G t0 0 add xor $G t1 3 fshl $A $A 12 t2 3", ""),
    ("ppl<i32>", "$G = extract v4i32; $A = $G t0 3; $B = $G t0 2; $C = $G t0 1; $F = xor xor $A $B $C|xor $C and $A xor $B $C; \
        $S = add add $F $G t0 0 add $G t1 3 t2; \
        insert insert shuffle v4i32 t0 0 1 2 3 4 fshl $B $B 19 1 xor xor $S fshl $S $S 9 fshl $S $S 17 3", ""),
    ("ppp", "$V = shuffle v4i32; $A = xor xor t0 t1 $V fshl t2 t2 15 0 1 2 3 4; $B = xor xor $A fshl $A $A 15 fshl $A $A 23; \
        $C = $V fshl $B $B 15 0 4 4 4 0; xor xor xor $B $C fshl $C $C 15 fshl $C $C 23", ""),
    ("ppp", "$A = xor t1 fshl t2 t2 7; $C = shuffle v4i32 fshl $A $A 15 0 4 4 4 0; xor xor t0 $A xor xor $C fshl $C $C 15 fshl $C $C 23", ""),
];

const KEPT_OR_NOT: &str = "shuffle v16i8 $L 0 0 1 2 3 4 5 6 7|select ult v16i8 t1 $N $L t2\
    |select shuffle v16i1 ult v16i8 t1 $N 0 0 1 2 3 4 5 6 7 shuffle v16i8 $L 0 0 1 2 3 4 5 6 7 t2";

/// From one type to another.
#[rustfmt::skip]
pub const SPECIAL_CONVERSIONS: &[Row] = &[
    ("p<i32>p", "{op} {T} t0 t1", "crc32|crc32c"),
    ("v", "$D = {directions}; {op}.$D {T} t0", "fptrunc|sitofp|uitofp"),
    ("v", "fptrunc.odd {T} t0", ""),
    // Narrowing that rounds.
    ("pp", "trunc {T} lshr add {op} t0 t1 shl 1 lshr {M} 1 lshr {B} 1", "add|sub"),
    ("pi", "$S = ashr|lshr; $X = add $S t0 t1 and lshr t0 sub t1 1 1; trunc {T} {op}",
        "umin $X zext {R} -1|smin smax $X 0 zext {R} -1|smin smax $X sext {R} min sext {R} max"),
    // An extreme across four or eight lanes, by pairs.
    ("p", "$F = minimum|maximum|minnum|maxnum; $G = extract {T} t0; $A = $F $F $G 0 $G 1 $F $G 2 $G 3; {op}",
        "$A|$F $A $F $F $G 4 $G 5 $F $G 6 $G 7"),
    // Strings that end at a zero, and those whose lengths are given.
    ("pp", "$Z = cttz bitcast {V}|zext i8 cttz bitcast {V}; $A = $Z eq {T} t0 0; $B = $Z eq {T} t1 0; {match}; {op}", MATCHES_AS),
    ("ppp<i32>p<i32>", "$A = trunc i32 umin abs t2 {N}; $B = trunc i32 umin abs t3 {N}; {match}; {op}", MATCHES_AS),
];

/// Defines `$S`, the lanes of the text that match or those that do not.
pub const MATCH: &str = "$K = any|uranges|sranges|each|start; $M = match.$K {T} t0 t1 $A $B; \
    $S = $M|xor $M {lane bits}|xor $M sub shl 1 $B 1";
const MATCHES_AS: &str = "umin cttz $S {N}|select eq i16 $S 0 {N} xor 15 ctlz $S|$S\
    |sext {V} bitcast i16 $S|sext {V} bitcast i8 trunc i16 $S";

#[rustfmt::skip]
pub const SPECIAL_PREDICATES: &[Row] = &[
    // Both halves of a pair are equal.
    ("pppp", "and eq {T} t0 t1 eq {T} t2 t3", ""),
    // A float's exponent is all zeros, or all ones.
    ("p", "{op}", "eq {I} and bitcast {T} t0 {exponent} 0|eq {I} and bitcast {T} t0 {infinity} {infinity}|slt {I} bitcast {T} t0 0"),
];

/// Flags that tell of a step on the way to a result.
pub const OF_STEPS: &[Row] =
    &[("q", "{op}", "ne {T} t0 0|trunc {T} t0|ult {T} t0 16|ult {T} t0 8|trunc {T} lshr t0 lshr {B} 1")];
