//! The idioms of compiled code, most natural first.

/// The pools, the body, and the words that `{op}` stands for in turn.
pub type Row = (&'static str, &'static str, &'static str);

/// Stands for every comparison.
pub const COMPARES: &str = "<compares>";

#[rustfmt::skip]
pub const SIMPLE: &[Row] = &[
    ("v", "{op} t0", "abs|ctpop|ctlz|cttz|bswap|bitreverse|sub 0|fneg|fabs|sqrt|floor|ceil|ftrunc|round|roundeven"),
    ("v", "xor t0 -1", ""),
    ("vv", "{op} t0 t1", "add|sub|mul|and|or|xor|fadd|fsub|fmul|fdiv|copysign|minimum|maximum"),
    ("vc", "{op} t0 t1", "shl|lshr|ashr"),
    ("vc", "{op} t0 and t1 {C}", "shl|lshr|ashr"),
    ("pc", "{op} t0 t0 t1", "fshl|fshr"),
    ("vv", "{op} t0 xor t1 -1", "and|or|xor"),
    ("pp", "xor {op} t0 t1 -1", "and|or"),
    ("v", "fneg fabs t0", ""),
    ("vv", "{op} t0 t1", "smin|smax|umin|umax|udiv|sdiv|urem|srem|sadd.sat|uadd.sat|ssub.sat|usub.sat|lookup"),
    ("pz", "sext {V} {op} {T} t0 t1", COMPARES),
    ("pz", "sext {V} {op} {F} bitcast {T} t0 bitcast {T} t1", COMPARES),
    ("pp", "sext {V} ne {T} and t0 t1 0", ""),
    ("pp", "select eq {T} t1 0 -1 {op} t0 t1", "udiv|sdiv"),
    ("pp", "select eq {T} t1 0 t0 {op} t0 t1", "udiv|sdiv"),
    ("pp", "{op} t0 and t1 {M}", "shl|lshr|ashr"),
    ("pp", "{op} t0 and t1 {D}", "shl|lshr|ashr"),
    ("vv", "trunc {W} lshr mul {op} {T} t1 {B}", "zext {T} t0 zext|sext {T} t0 sext|sext {T} t0 zext"),
    ("pp", "{op} t0 t1", "smulh|umulh"),
    ("vv", "sub 0 mul t0 t1", ""),
    ("vv", "{op} t0 t1", "fneg fmul|fabs fsub"),
    ("vv", "copysign t0 fneg t1", ""),
    ("vv", "select {op} {T} t0 t1 t0 t1", "folt|fogt"),
];

#[rustfmt::skip]
pub const COMPOUND: &[Row] = &[
    // Addresses, and operands that are shifted or extended on the way in.
    ("ppii", "add add t0 mul t1 t2 t3", ""),
    ("pii", "add mul t0 t1 t2", ""),
    ("zm", "{op} t0 t1", "add|sub|and|or|xor"),
    ("zm", "{op} t0 xor t1 -1", "and|or|xor"),
    ("pvv", "{op} t0 mul t1 t2", "add|sub"),
    ("pwv", "add add t0 t1 t2", ""),
    ("zzf", "{op} t0 t1 t2", "add add|sub sub"),
    ("zzf", "add add t0 xor t1 -1 t2", ""),
    ("pf", "add {op} t1", "t0|xor t0 -1"),
    ("i", "shl t0 16", ""),
    ("ai", "add and t0 xor 4095 -1 t1", ""),
    ("ai", "add t0 sext {H} shl trunc {T} t1 12", ""),
    ("pi", "and add t0 t1 minus 2", ""),
    ("p", "and t0 minus {op}", "2|4"),
    ("vvv", "fma {op}", "t0 t1 t2|fneg t0 t1 t2|t0 t1 fneg t2|fneg t0 t1 fneg t2"),
    ("vvv", "fneg fma t0 t1 {op}", "t2|fneg t2"),
    // Bit fields, by lowest bit and width.
    ("pii", "and lshr t0 t1 sub shl 1 t2 1", ""),
    ("pii", "ashr shl lshr t0 t1 sub {B} t2 sub {B} t2", ""),
    ("pii", "shl and t0 sub shl 1 t2 1 t1", ""),
    ("pii", "shl ashr shl t0 sub {B} t2 sub {B} t2 t1", ""),
    ("pzii", "xor t0 and xor t0 shl t1 t2 shl sub shl 1 t3 1 t2", ""),
    ("pzii", "xor t0 and xor t0 lshr t1 t2 sub shl 1 t3 1", ""),
    ("pii", "or and t0 xor shl 65535 t2 -1 shl t1 t2", ""),
    ("pi", "or and t0 xor 65535 -1 t1", ""),
    ("ppi", "xor t0 and xor t0 {op} t1 t2 {op} -1 t2", "shl|lshr"),
    ("ii", "{op}", "sub shl add t0 1 t1 1|sub 0 shl add t0 1 t1"),
    ("pc", "{op} t0 shl 1 and t1 {M}", "or|xor"),
    ("pc", "and t0 xor shl 1 and t1 {M} -1", ""),
    ("p", "{op}", "and t0 sub t0 1|xor t0 sub t0 1|and t0 sub 0 t0"),
    ("pp", "and t0 sub shl 1 and t1 255 1", ""),
    ("pp", "and lshr t0 and t1 255 sub shl 1 and lshr t1 8 255 1", ""),
    ("p", "bitcast v8i8 sext v8i1 ne v8i8 bitcast {T} t0 0", ""),
    ("ppc", "{op} t0 t1 t2", "fshl|fshr"),
    ("ppp", "or and t0 t1 and xor t0 -1 t2", ""),
    ("ppz", "select slt {T} t0 0 t1 t2", ""),
    // A bit scan that leaves its destination alone when there is no bit.
    ("pp", "select eq {T} t1 0 t0 {op} t1", "cttz|xor {M} ctlz"),
    ("uw", "select eq {H} trunc {T} t1 0 t0 zext {H} {op} trunc {T} t1", "cttz|xor 31 ctlz"),
    ("p", "sub ctlz xor t0 ashr t0 {M} 1", ""),
    // A dividend in two halves.
    ("ppp", "trunc {W} {op} or shl zext {T} t0 {B} zext {T} t1 zext {T} t2", "udiv|urem"),
    ("ppp", "trunc {W} {op} or shl zext {T} t0 {B} zext {T} t1 sext {T} t2", "sdiv|srem"),
    // Lanes.
    ("ww", "abs sub t0 t1", ""),
    ("pww", "add t0 abs sub t1 t2", ""),
    ("pp", "sub {op}max t0 t1 {op}min t0 t1", "s|u"),
    ("pp", "{op} xor t0 t1 1", "sub or t0 t1 lshr|sub or t0 t1 ashr|add and t0 t1 lshr|add and t0 t1 ashr"),
    ("pp", "sub {op} xor t0 t1 1 and xor t0 -1 t1", "lshr|ashr"),
    ("pi", "add {op} t0 t1 and lshr t0 sub t1 1 1", "lshr|ashr"),
    ("ppi", "add t0 add {op} t1 t2 and lshr t1 sub t2 1 1", "lshr|ashr"),
    ("pp", "select slt {T} t1 0 sub 0 t0 select eq {T} t1 0 0 t0", ""),
    ("pp", "sext {V} {op} {F} fabs bitcast {T} t0 fabs bitcast {T} t1", "foge|fogt"),
    ("pp", "select slt {E} {trunc t1} 0 {op} t0 and sub 0 t1 255 shl t0 and t1 255", "lshr|ashr"),
    ("pp", "lookup t0 and {op}", "t1 143|t1 3|lshr t1 1 1"),
    ("ppp", "or lookup t0 t2 lookup t1 sub t2 16", ""),
    ("bbb", "select ult {T} t2 16 lookup t1 t2 t0", ""),
    // Saturation, of a sign change, a shift or a doubled product.
    ("p", "{op}", "ssub.sat 0 t0|smax t0 ssub.sat 0 t0"),
    ("pi", "select eq {T} {op}", "lshr shl t0 t1 t1 t0 shl t0 t1 -1|ashr shl t0 t1 t1 t0 shl t0 t1 xor ashr t0 {M} max"),
    ("pi", "select slt {T} t0 0 0 select eq {T} lshr shl t0 t1 t1 t0 shl t0 t1 -1", ""),
    ("bbbb", "or or lookup t0 t3 lookup t1 sub t3 16 lookup t2 sub t3 32", ""),
    ("bbbbb", "or or or lookup t0 t4 lookup t1 sub t4 16 lookup t2 sub t4 32 lookup t3 sub t4 48", ""),
    ("ppp", "add t0 sub {op}max t1 t2 {op}min t1 t2", "s|u"),
    ("eedd", "{op} mul t0 t1 mul t2 t3", "add|sadd.sat"),
    // A minimum that passes over a NaN; then one that does so only for a quiet NaN.
    ("vv", "{op} select funo {T} t0 t0 t1 t0 select funo {T} t1 t1 t0 t1", "minimum|maximum"),
    ("vv", "{op} select {quiet t0} t1 t0 select {quiet t1} t0 t1", "minimum|maximum"),
    ("vv", "bitcast {I} xor bitcast {T} t0 and bitcast {T} t1 min", ""),
];

pub const ACROSS_HALVES: &[Row] = &[("ppp", "or lookup t0 and t2 7 lookup t1 sub and t2 7 4", "")];

#[rustfmt::skip]
pub const CONVERSIONS: &[Row] = &[
    ("v", "{op} {T} t0", "sitofp|uitofp|fpext|fptrunc|trunc|reduce.add|reduce.smin|reduce.smax|reduce.umin|reduce.umax"),
    ("v", "fptosi.sat {T} {op} t0", ROUNDINGS),
    ("v", "fptoui.sat {T} {op} t0", ROUNDINGS),
    ("v", "select folt {T} fabs {op} t0 uitofp {R} min fptosi.sat {T} {op} t0 min", ROUNDINGS),
    ("v", "select funo {T} t0 t0 max fptosi.sat {T} {op} t0", ROUNDINGS),
    ("v", "select funo {T} t0 t0 min fptosi.sat {T} {op} t0", ROUNDINGS),
    ("p", "fpext f32 {op} {T} t0", "sitofp|uitofp"),
    ("v", "select funo {T} t0 t0 -1 fptoui.sat {T} {op} t0", ROUNDINGS),
    // Fixed point. The scale is 2 to the power of the first immediate.
    ("v", "{op} {T} fmul t0 fmul uitofp {I} shl 1 lshr k0 1 uitofp {I} shl 1 sub k0 lshr k0 1", "fptosi.sat|fptoui.sat"),
    ("p", "fdiv {op} {T} t0 fmul uitofp {T} shl 1 lshr k0 1 uitofp {T} shl 1 sub k0 lshr k0 1", "sitofp|uitofp"),
    ("pc", "trunc {T} lshr t0 t1", ""),
    ("pi", "trunc {T} add lshr t0 t1 and lshr t0 sub t1 1 1", ""),
    // The least lane, and its index.
    ("p", "or zext i16 reduce.umin {T} t0 shl zext i8 cttz bitcast {V} eq {T} t0 splat reduce.umin {T} t0 16", ""),
    ("pp", "trunc {T} lshr {op} t0 t1 lshr {B} 1", "add|sub"),
    ("pi", "trunc {T} {op}", "umin lshr t0 t1 zext {R} -1|smin smax ashr t0 t1 0 zext {R} -1|smin smax ashr t0 t1 sext {R} min sext {R} max"),
    ("p", "trunc {T} {op}", "umin t0 zext {R} -1|smin smax t0 0 zext {R} -1|smin smax t0 sext {R} min sext {R} max"),
    ("ww", "add reduce.add {T} t0 reduce.add {T} t1", ""),
    ("ww", "zext i16 reduce.add {T} abs sub t0 t1", ""),
    ("pp", "shuffle {T} lookup t0 t1 0 0 1 2 3 4 5 6 7", ""),
    // To a float in a fixed direction: round the magnitude until the conversion is exact.
    ("p", "copysign uitofp {T} and {op} xor {lost} -1 sitofp {T} t0", DIRECTIONS),
    // To a single: ties away from zero, by a last bit that breaks them; or in a fixed direction, by a step from the nearest.
    ("p", "fptrunc {T} select {infinite} t0 bitcast {I} or bitcast {T} t0 1", ""),
    ("p", "bitcast i32 sub {nearest} zext i1 fogt {T} fabs fpext f32 fptrunc {T} t0 fabs t0", ""),
    ("p", "bitcast i32 {op} {T} fpext f32 fptrunc {T} t0 t0 or ashr {nearest} 31 1 0", "sub {nearest} select fogt|add {nearest} select folt"),
    // The sign bit of each lane.
    ("p", "bitcast {V} slt {T} t0 0", ""),
    ("p", "bitcast v8i1 shuffle {V} slt {T} t0 0 0 {op}", "0 1 2 2 2 2 2 2|0 1 2 3 4 4 4 4"),
    ("pp", "{op}", "bitcast v8i1 {signs} 0 1 2 3 4 5 6 7|and bitcast v8i1 {signs} 0 1 2 3 0 0 0 0 15"),
    ("pp", "or zext i16 bitcast {V} slt {T} t0 0 shl zext i16 bitcast {V} slt {T} t1 0 16", ""),
    // One bit for a float's class, in order of value and then the two kinds of NaN.
    ("p", "shl 1 select funo {T} t0 t0 add 8 zext i1 {quiet t0} xor sub add 5 zext i1 {beyond normal} \
        sub zext i1 foeq {T} t0 0 zext i1 {infinite} select slt {I} bitcast {T} t0 0 7 0", ""),
];

#[rustfmt::skip]
pub const WIDENED: &[Row] = &[
    ("s", "fpext {T} {op}", "t0|sqrt t0"),
    ("ss", "fpext {T} {op} t0 t1", "fadd|fsub|fmul|fdiv"),
    ("sss", "fpext {T} {op}", "fma t0 t1 t2|fma t0 t1 fneg t2|fneg fma t0 t1 t2|fneg fma t0 t1 fneg t2"),
];

const ROUNDINGS: &str = "|floor|ceil|round|roundeven";
const DIRECTIONS: &str = "abs t0|add abs t0 and {lost} ashr t0 {M}|add abs t0 and {lost} xor ashr t0 {M} -1\
    |add abs t0 lshr add {lost} 1 1";

#[rustfmt::skip]
pub const CONDITIONS: &[Row] = &[
    ("", "{op}", "0|1"),
    ("f", "{op}", "t0|xor t0 1"),
    ("ff", "{op}", "xor t0 t1|or t0 t1|xor xor t0 t1 1|xor or t0 t1 1|and t0 xor t1 1|or t0 xor t1 1|and t0 t1|xor and t0 t1 1"),
    ("fff", "{op}", "or t0 xor t1 t2|xor or t0 xor t1 t2 1"),
];

#[rustfmt::skip]
pub const PREDICATES: &[Row] = &[
    ("r", "{op} {T} t0 0", "eq|slt|sgt"),
    ("r", "{even} t0", ""),
    ("r", "ne {T} t0 0", ""),
    ("pz", "{op} {T} t0 t1", COMPARES),
    ("po", "{op} {T} t0 t1", COMPARES),
    ("zo", "{op} {T} t0 t1", "ssub.overflow|sadd.overflow|uadd.overflow|smul.overflow|umul.overflow"),
    ("po", "{op} t0 t1 0", "slt {T} sub|slt {T} add|eq {T} add|slt {T} and|eq {T} and"),
    ("m", "{op} t0 0", "eq {T}|ne {T}|slt {T}|slt {T} sub 0"),
    ("po", "{op} {T} and t0 xor t1 -1 0", "eq|slt"),
    ("po", "{even} {op} t0 t1", "sub|and"),
    ("pc", "{op}", "trunc {T} lshr t0 t1|xor trunc {T} lshr t0 t1 1|trunc {T} lshr t0 and t1 {M}"),
    // The last bit shifted out.
    ("pc", "trunc {T} {op}", "lshr t0 sub {B} and t1 {C}|lshr t0 sub and t1 {C} 1|ashr t0 sub and t1 {C} 1"),
    // Sums and differences with a carry.
    ("pf", "uadd.overflow {T} {op} t1", "t0|xor t0 -1"),
    ("zzf", "or uadd.overflow {T} t0 t1 uadd.overflow {T} add t0 t1 t2", ""),
    ("zzf", "{op}", "or ult {T} t0 t1 ult {T} sub t0 t1 t2|and uge {T} t0 t1 uge {T} sub t0 t1 xor t2 1"),
    ("zzf", "xor sadd.overflow {T} t0 t1 sadd.overflow {T} add t0 t1 t2", ""),
    ("zzf", "xor ssub.overflow {T} t0 t1 ssub.overflow {T} sub t0 t1 {op}", "t2|xor t2 1"),
    ("zzf", "{op} 0", "eq {T} add add t0 t1 t2|slt {T} add add t0 t1 t2|eq {T} add add t0 xor t1 -1 t2|slt {T} add add t0 xor t1 -1 t2"),
    // A signed quotient that does not exist, or does not fit.
    ("ppp", "or eq {T} t2 0 ne {W} {op} sext {T} trunc {W} {op}", "sdiv or shl zext {T} t0 {B} zext {T} t1 sext {T} t2"),
];

#[rustfmt::skip]
pub const LANE_TESTS: &[Row] = &[
    ("pp", "{op} and t0 t1 0", ANY_LANE),
    ("pp", "{op} and t0 xor t1 -1 0", ANY_LANE),
    ("pppp", "{op} or and t0 t1 and t2 t3 0", ANY_LANE),
    ("pppp", "{op} or and t0 xor t1 -1 and t2 xor t3 -1 0", ANY_LANE),
];

const ANY_LANE: &str = "eq {L} reduce.umax {T}|sge {L} reduce.smin {T}";

#[rustfmt::skip]
pub const GUARDS: &[Row] = &[
    ("c", "ne {T} and t0 {op} 0", "{C}|31|63"),
    ("p", "ne {T} t0 1", ""),
];
