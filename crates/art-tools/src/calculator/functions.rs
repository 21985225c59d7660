//! The calculator's constants and functions.

use std::f64::consts;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive};

use super::number::{MAX_BITS, Number, Outcome, TOO_LARGE, Work};

const NAMES: &str = "sqrt(x), cbrt(x), abs(x), floor(x), ceil(x), trunc(x), round(x, places), pow(x, y), mod(x, y), \
    exp(x), ln(x), log(x, base), log10(x), log2(x), sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), atan2(y, x), \
    sinh(x), cosh(x), tanh(x), radians(x), degrees(x), hypot(x, y), factorial(n), combinations(n, k), \
    permutations(n, k), and, of a list, sum, prod, min, max, mean, median, variance, std, gcd, lcm";

pub(super) fn constant(name: &str) -> Outcome {
    match name {
        "pi" | "PI" | "Pi" | "π" => Number::rounded(consts::PI),
        "tau" => Number::rounded(consts::TAU),
        "e" | "E" => Number::rounded(consts::E),
        _ => Err(format!("`{name}` has no value. Write a number in its place, or give it one in `scope`.")),
    }
}

pub(super) fn apply(name: &str, arguments: &[Number]) -> Outcome {
    if let (Some(function), [x]) = (float_function(name), arguments) {
        return Number::rounded(function(x.float()?));
    }
    match (name, arguments) {
        ("sqrt", [x]) => square_root(x),
        ("abs", [x]) => Ok(x.map(Signed::abs, f64::abs)),
        ("floor", [x]) => Ok(x.map(BigRational::floor, f64::floor)),
        ("ceil", [x]) => Ok(x.map(BigRational::ceil, f64::ceil)),
        ("trunc", [x]) => Ok(x.map(BigRational::trunc, f64::trunc)),
        ("round", [x]) => Ok(x.map(BigRational::round, f64::round)),
        ("round", [x, places]) => {
            let scale = Number::whole(10).power(&Number::whole(integer(places)?))?;
            x.times(&scale)?.map(BigRational::round, f64::round).over(&scale)
        }
        ("pow", [x, y]) => x.power(y),
        ("mod", [x, y]) => x.modulo(y),
        ("log", [x, base]) => Number::rounded(x.float()?.log(base.float()?)),
        ("atan2", [y, x]) => Number::rounded(y.float()?.atan2(x.float()?)),
        ("hypot", [x, y]) => Number::rounded(x.float()?.hypot(y.float()?)),
        ("factorial", [n]) => arrangements(n, n, true),
        ("permutations" | "perm" | "npr", [n, k]) => arrangements(n, k, true),
        ("combinations" | "comb" | "ncr", [n, k]) => arrangements(n, k, false),
        ("sum", [_, ..]) => fold(arguments, Number::plus),
        ("prod", [_, ..]) => fold(arguments, Number::times),
        ("min", [_, ..]) => fold(arguments, |a, b| Ok(if a.compare(b).is_le() { a } else { b }.clone())),
        ("max", [_, ..]) => fold(arguments, |a, b| Ok(if a.compare(b).is_ge() { a } else { b }.clone())),
        ("mean" | "avg" | "average", [_, ..]) => mean(arguments),
        ("median", [_, ..]) => median(arguments),
        ("variance", [_, _, ..]) => variance(arguments),
        ("std" | "stdev", [_, _, ..]) => square_root(&variance(arguments)?),
        ("gcd", [_, _, ..]) => fold(arguments, |a, b| Ok(Number::whole(integer(a)?.gcd(&integer(b)?)))),
        ("lcm", [_, _, ..]) => fold(arguments, |a, b| bounded(integer(a)?.lcm(&integer(b)?)).map(Number::whole)),
        _ => Err(format!("No function `{name}` takes {} argument(s). There are: {NAMES}.", arguments.len())),
    }
}

fn float_function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "cbrt" => f64::cbrt,
        "exp" => f64::exp,
        "ln" | "log" => f64::ln,
        "log10" => f64::log10,
        "log2" => f64::log2,
        "sin" => |x| snap_to_zero(x.sin(), x),
        "cos" => |x| snap_to_zero(x.cos(), x),
        "tan" => |x| snap_to_zero(x.sin(), x) / snap_to_zero(x.cos(), x),
        "asin" | "arcsin" => f64::asin,
        "acos" | "arccos" => f64::acos,
        "atan" | "arctan" => f64::atan,
        "sinh" => f64::sinh,
        "cosh" => f64::cosh,
        "tanh" => f64::tanh,
        "radians" => f64::to_radians,
        "degrees" => f64::to_degrees,
        _ => return None,
    })
}

/// `sin(pi)` is 0; what floating point leaves over is the rounding of the angle.
fn snap_to_zero(ratio: f64, angle: f64) -> f64 {
    if ratio.abs() < angle.abs().min(1e3) * f64::EPSILON { 0.0 } else { ratio }
}

fn square_root(x: &Number) -> Outcome {
    if let Number::Exact(square) = x
        && !square.is_negative()
    {
        let root = BigRational::new(square.numer().sqrt(), square.denom().sqrt());
        if Number::Exact(root.pow(2)).compare(x).is_eq() {
            return Ok(Number::Exact(root));
        }
    }
    Number::rounded(x.float()?.sqrt())
}

/// The ways to pick `k` of `n` things, in order or not.
fn arrangements(n: &Number, k: &Number, ordered: bool) -> Outcome {
    let (n, k) = (integer(n)?, integer(k)?);
    if n.is_negative() || k.is_negative() {
        return Err("Factorials, combinations and permutations need numbers that are not negative.".into());
    }
    if k > n {
        return Ok(Number::whole(0));
    }
    let steps = if ordered { k } else { (&n - &k).min(k) };
    let ways = (0..steps.to_u64().ok_or(TOO_LARGE)?).try_fold(BigInt::one(), |ways, step| {
        let ways = ways * (&n - step);
        bounded(if ordered { ways } else { ways / (step + 1) })
    });
    ways.map(Number::whole)
}

fn mean(values: &[Number]) -> Outcome {
    fold(values, Number::plus)?.over(&Number::whole(values.len()))
}

fn median(values: &[Number]) -> Outcome {
    let mut sorted = values.to_vec();
    sorted.sort_by(Number::compare);
    mean(&sorted[(sorted.len() - 1) / 2..=sorted.len() / 2])
}

/// Of a sample, so the divisor is one less than the count.
fn variance(values: &[Number]) -> Outcome {
    let mean = mean(values)?;
    let mut work = Work::default();
    let squares = values.iter().map(|value| work.charge(value.minus(&mean)?.power(&Number::whole(2))?));
    fold(&squares.collect::<Result<Vec<_>, _>>()?, Number::plus)?.over(&Number::whole(values.len() - 1))
}

fn fold(values: &[Number], combine: fn(&Number, &Number) -> Outcome) -> Outcome {
    let (first, rest) = values.split_first().ok_or("The list is empty.")?;
    let mut work = Work::default();
    rest.iter().try_fold(first.clone(), |result, value| work.charge(combine(&result, value)?))
}

fn integer(number: &Number) -> Result<BigInt, String> {
    number.integer().ok_or_else(|| format!("{number} is not a whole number."))
}

fn bounded(value: BigInt) -> Result<BigInt, String> {
    if value.bits() <= MAX_BITS { Ok(value) } else { Err(TOO_LARGE.into()) }
}
