//! Evaluates the operations that `configs/routines` defines in C.

use super::{Routine, Ty, low_bits};

pub const MOST_ARGUMENTS: usize = 4;

macro_rules! linked {
    ($($routine:ident = $function:ident),* $(,)?) => {
        unsafe extern "C" {
            $(safe fn $function(values: &mut [u128; MOST_ARGUMENTS], bits: i64);)*
        }

        impl Routine {
            /// Its name in C.
            pub fn symbol(self) -> &'static str {
                match self { $(Routine::$routine => stringify!($function)),* }
            }

            fn call(self, mut values: [u128; MOST_ARGUMENTS], bits: u32) -> u128 {
                match self { $(Routine::$routine => $function(&mut values, bits.into())),* }
                values[0]
            }
        }
    };
}

linked!(
    CarrylessMul = forklift_clmul,
    Deposit = forklift_pdep,
    Compress = forklift_pext,
    Reciprocal = forklift_urecip_estimate,
    ReciprocalRoot = forklift_ursqrt_estimate,
    Crc32 = forklift_crc32,
    Crc32C = forklift_crc32c,
    AesRound = forklift_aes_round,
    AesUnround = forklift_aes_unround,
    AesMix = forklift_aes_mix,
    AesUnmix = forklift_aes_unmix,
    Sm4Rounds = forklift_sm4_rounds,
    Sm4Keys = forklift_sm4_keys,
    Sha1Choose = forklift_sha1_choose,
    Sha1Parity = forklift_sha1_parity,
    Sha1Majority = forklift_sha1_majority,
    Sha256Rounds = forklift_sha256_rounds,
    MatchAny = forklift_match_any,
    MatchRanges = forklift_match_uranges,
    MatchSignedRanges = forklift_match_sranges,
    MatchEach = forklift_match_each,
    MatchStart = forklift_match_start,
);

impl Routine {
    /// Whether it is called once for each lane.
    pub fn is_lanewise(self) -> bool {
        use Routine::*;
        matches!(self, CarrylessMul | Deposit | Compress | Reciprocal | ReciprocalRoot)
    }

    pub(super) fn apply(self, ty: Ty, source: Ty, values: [u128; MOST_ARGUMENTS]) -> u128 {
        match self.is_lanewise() {
            true => ty.build(|lane| self.call(values.map(|value| ty.get(value, lane)), ty.lane_bits)),
            false => self.call(values, source.lane_bits) & low_bits(ty.bits()),
        }
    }
}
