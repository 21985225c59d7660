//! Numbers that stay exact for as long as they can.

use std::{cmp::Ordering, fmt};

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

/// About 4,000 digits.
pub(super) const MAX_BITS: u64 = 13_300;
pub(super) const TOO_LARGE: &str = "The result is too large.";

pub(super) type Outcome = Result<Number, String>;

/// Adds up the sizes of operands, which bounds the time that exact arithmetic takes.
#[derive(Default)]
pub(super) struct Work(u64);

impl Work {
    pub(super) fn charge(&mut self, number: Number) -> Outcome {
        self.0 += number.bits();
        if self.0 > 30 * MAX_BITS {
            return Err("The expression has too many large numbers. Calculate it in parts.".into());
        }
        Ok(number)
    }
}

#[derive(Clone)]
pub(super) enum Number {
    Exact(BigRational),
    /// Always finite.
    Rounded(f64),
}

use Number::{Exact, Rounded};

impl Number {
    /// Reads a decimal such as `-1.5e3`.
    pub(super) fn parse(text: &str) -> Outcome {
        let malformed = || format!("`{text}` is not a number.");
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = Self::whole(format!("{whole}{fraction}").parse::<BigInt>().map_err(|_| malformed())?);
        let places = fraction.bytes().filter(u8::is_ascii_digit).count() as i64;
        match i64::from(exponent.parse::<i32>().map_err(|_| malformed())?) - places {
            0 => Ok(digits),
            scale => digits.times(&Self::whole(10).power(&Self::whole(scale))?),
        }
    }

    pub(super) fn whole(value: impl Into<BigInt>) -> Self {
        Exact(BigRational::from_integer(value.into()))
    }

    pub(super) fn rounded(value: f64) -> Outcome {
        match value {
            _ if value.is_nan() => Err("The result is not a real number.".into()),
            _ if value.is_infinite() => Err("The result is too large or infinite.".into()),
            _ => Ok(Rounded(value)),
        }
    }

    /// The work that the next operation on this number takes.
    fn bits(&self) -> u64 {
        match self {
            Exact(value) => value.numer().bits().max(value.denom().bits()),
            Rounded(_) => 0,
        }
    }

    pub(super) fn float(&self) -> Result<f64, String> {
        match self {
            Exact(value) => value.to_f64().filter(|float| float.is_finite()).ok_or_else(|| TOO_LARGE.into()),
            Rounded(value) => Ok(*value),
        }
    }

    pub(super) fn integer(&self) -> Option<BigInt> {
        match self {
            Exact(value) => value.is_integer().then(|| value.to_integer()),
            Rounded(value) if value.fract() == 0.0 && value.abs() < 1e15 => Some((*value as i64).into()),
            Rounded(_) => None,
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let exact = |number: &Self| match number {
            Exact(value) => value.clone(),
            Rounded(value) => BigRational::from_float(*value).unwrap_or_default(),
        };
        // `BigRational`'s own `cmp` and `==` recurse for each term that two continued fractions share, which for close
        // fractions of thousands of digits can overflow the stack. Denominators are positive.
        let (a, b) = (exact(self), exact(other));
        (a.numer() * b.denom()).cmp(&(b.numer() * a.denom()))
    }

    pub(super) fn map(&self, exact: fn(&BigRational) -> BigRational, rounded: fn(f64) -> f64) -> Self {
        match self {
            Exact(value) => Exact(exact(value)),
            Rounded(value) => Rounded(rounded(*value)),
        }
    }

    pub(super) fn negated(&self) -> Self {
        self.map(|x| -x, |x| -x)
    }

    pub(super) fn plus(&self, other: &Self) -> Outcome {
        self.combine(other, |a, b| a + b, |a, b| a + b)
    }

    pub(super) fn minus(&self, other: &Self) -> Outcome {
        self.combine(other, |a, b| a - b, |a, b| a - b)
    }

    pub(super) fn times(&self, other: &Self) -> Outcome {
        self.combine(other, |a, b| a * b, |a, b| a * b)
    }

    pub(super) fn over(&self, other: &Self) -> Outcome {
        self.combine(other.divisor()?, |a, b| a / b, |a, b| a / b)
    }

    /// The remainder, with the sign of the divisor.
    pub(super) fn modulo(&self, other: &Self) -> Outcome {
        self.combine(other.divisor()?, |a, b| a - b * (a / b).floor(), |a, b| (a % b + b) % b)
    }

    pub(super) fn power(&self, exponent: &Self) -> Outcome {
        if exponent.compare(&Self::whole(0)).is_lt() {
            self.divisor()?;
        }
        if let (Exact(base), Some(exponent)) = (self, exponent.integer().and_then(|whole| whole.to_i32()))
            && self.bits().saturating_sub(1).max(1) * u64::from(exponent.unsigned_abs()) <= MAX_BITS
        {
            return Exact(base.pow(exponent)).bounded();
        }
        // Rounding a base near 1, such as an interest factor, would cost digits that the exponent magnifies.
        let excess = self.minus(&Self::whole(1))?.float()?;
        if excess.abs() < 0.1 {
            return Self::rounded((excess.ln_1p() * exponent.float()?).exp());
        }
        Self::rounded(self.float()?.powf(exponent.float()?))
    }

    fn divisor(&self) -> Result<&Self, String> {
        let is_zero = match self {
            Exact(value) => value.is_zero(),
            Rounded(value) => *value == 0.0,
        };
        if is_zero { Err("Division by zero.".into()) } else { Ok(self) }
    }

    fn combine(
        &self,
        other: &Self,
        exact: fn(&BigRational, &BigRational) -> BigRational,
        rounded: fn(f64, f64) -> f64,
    ) -> Outcome {
        match (self, other) {
            (Exact(a), Exact(b)) => Exact(exact(a, b)).bounded(),
            _ => Self::rounded(rounded(self.float()?, other.float()?)),
        }
    }

    fn bounded(self) -> Outcome {
        if self.bits() <= MAX_BITS { Ok(self) } else { self.float().map(Rounded) }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exact(value) if value.is_integer() => write!(f, "{}", value.numer()),
            Exact(value) => write_fraction(f, value),
            Rounded(value) => write_float(f, *value),
        }
    }
}

/// In full if it ends within 20 places, else rounded.
fn write_fraction(f: &mut fmt::Formatter<'_>, value: &BigRational) -> fmt::Result {
    const PLACES: usize = 20;
    let shifted = value.abs() * BigInt::from(10).pow(PLACES as u32);
    match value.to_f64() {
        Some(float) if !shifted.is_integer() && float.is_normal() && float.abs() < 1e14 => write_float(f, float),
        _ if shifted.to_integer().is_zero() => write!(f, "{value}"),
        _ => {
            let digits = format!("{:0>width$}", shifted.round().to_integer().to_string(), width = PLACES + 1);
            let (whole, fraction) = digits.split_at(digits.len() - PLACES);
            let sign = if value.is_negative() { "-" } else { "" };
            f.write_str(format!("{sign}{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.'))
        }
    }
}

/// To 15 digits. A large number gets an exponent, so that padding zeros do not pass for exact digits.
fn write_float(f: &mut fmt::Formatter<'_>, value: f64) -> fmt::Result {
    let value = format!("{value:.14e}").parse::<f64>().ok().filter(|short| short.is_finite()).unwrap_or(value);
    match value.abs() {
        0.0 => f.write_str("0"),
        1e-7..1e15 => write!(f, "{value}"),
        _ => write!(f, "{value:e}"),
    }
}
