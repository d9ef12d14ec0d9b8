//! A count of successes, and what it says about the true rate.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub right: usize,
    pub of: usize,
}

impl Share {
    /// Wilson's 95% interval, which stays sound at 0% and 100%.
    pub fn interval(self) -> (f64, f64) {
        const Z: f64 = 1.96;
        let (right, count) = (self.right as f64, self.of as f64);
        let spread = Z * (right * (count - right) / count.max(1.0) + Z * Z / 4.0).sqrt();
        let bound = |offset: f64| ((right + Z * Z / 2.0 + offset) / (count + Z * Z)).clamp(0.0, 1.0);
        (bound(-spread), bound(spread))
    }
}

impl FromIterator<bool> for Share {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Share {
        let add = |share: Share, is_right| Share { right: share.right + usize::from(is_right), of: share.of + 1 };
        outcomes.into_iter().fold(Share::default(), add)
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Share>>(shares: I) -> Share {
        shares.fold(Share::default(), |sum, share| Share { right: sum.right + share.right, of: sum.of + share.of })
    }
}

/// Rounded down, so that only all is 100%.
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (1000 * self.right).checked_div(self.of) {
            Some(thousandths) => write!(f, "{}.{}%", thousandths / 10, thousandths % 10),
            None => f.write_str("-"),
        }
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Share", 3)?;
        fields.serialize_field("right", &self.right)?;
        fields.serialize_field("of", &self.of)?;
        fields.serialize_field("interval", &self.interval())?;
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_published_ones() {
        for (right, of, low, high) in
            [(81, 263, 0.2553, 0.3662), (0, 20, 0.0, 0.1611), (29, 29, 0.8830, 1.0), (0, 0, 0.0, 1.0)]
        {
            let found = Share { right, of }.interval();
            assert!((found.0 - low).abs() < 1e-4 && (found.1 - high).abs() < 1e-4, "{right}/{of}: {found:?}");
        }
        assert_eq!(Share { right: 9999, of: 10000 }.to_string(), "99.9%");
    }
}
