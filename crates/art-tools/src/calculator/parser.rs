//! Evaluates an expression by recursive descent.

use super::{
    functions,
    number::{Number, Outcome, Work},
};
use crate::sanitise::excerpt;

const MAX_BYTES: usize = 4_000;
const MAX_NESTING: usize = 64;

type Variable<'a> = &'a dyn Fn(&str) -> Outcome;

pub(super) fn evaluate(expression: &str, variable: Variable<'_>) -> Outcome {
    if expression.len() > MAX_BYTES {
        return Err(format!("The expression is longer than {MAX_BYTES} bytes. Calculate it in parts."));
    }
    let rest = expression.trim_end_matches(|letter: char| letter.is_whitespace() || matches!(letter, '=' | '?'));
    let mut parser = Parser { rest, variable, nesting: 0, work: Work::default() };
    let result = parser.sum()?;
    if parser.rest.trim_start().is_empty() { Ok(result) } else { Err(parser.expected("an operator (+ - * / ^ %)")) }
}

struct Parser<'a> {
    rest: &'a str,
    variable: Variable<'a>,
    nesting: usize,
    work: Work,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Outcome {
        let mut result = self.product()?;
        loop {
            let operation = match () {
                () if self.eat(&["+"]) => Number::plus,
                () if self.eat(&["-", "−"]) => Number::minus,
                () => return Ok(result),
            };
            let operand = self.product()?;
            result = self.work.charge(operation(&result, &operand)?)?;
        }
    }

    fn product(&mut self) -> Outcome {
        let mut result = self.signed()?;
        loop {
            let operation = match () {
                () if self.eat(&["*", "×", "·", "x ", "of "]) => Number::times,
                () if self.eat(&["//"]) => |a: &Number, b: &Number| functions::apply("floor", &[a.over(b)?]),
                () if self.eat(&["/", "÷"]) => Number::over,
                () if self.eat(&["%", "mod "]) => Number::modulo,
                () => return Ok(result),
            };
            let operand = self.signed()?;
            result = self.work.charge(operation(&result, &operand)?)?;
        }
    }

    /// Every cycle of the grammar passes through here, so this is where nesting is counted.
    fn signed(&mut self) -> Outcome {
        if self.nesting == MAX_NESTING {
            return Err(format!("The expression is nested deeper than {MAX_NESTING} levels."));
        }
        self.nesting += 1;
        let result = match () {
            () if self.eat(&["-", "−"]) => self.signed()?.negated(),
            () if self.eat(&["+"]) => self.signed()?,
            () => self.power()?,
        };
        self.nesting -= 1;
        self.work.charge(result)
    }

    fn power(&mut self) -> Outcome {
        let mut base = self.operand()?;
        if self.eat(&["!"]) {
            base = self.work.charge(functions::apply("factorial", &[base])?)?;
        } else if self.eat(&["°", "degrees", "deg"]) {
            base = functions::apply("radians", &[base])?;
        } else if self.is_at_percent() && self.eat(&["%"]) {
            base = base.over(&Number::parse("100")?)?;
        }
        if self.eat(&["^", "**"]) { base.power(&self.signed()?) } else { Ok(base) }
    }

    /// `%` is a remainder wherever an operand can follow it.
    fn is_at_percent(&self) -> bool {
        let after = self.rest.trim_start().strip_prefix('%').map(str::trim_start);
        after.is_some_and(|it| it.is_empty() || it.starts_with(['*', '×', '/', ')', ',']) || it.starts_with("of "))
    }

    fn operand(&mut self) -> Outcome {
        let value = if self.eat(&["("]) {
            let inner = self.sum()?;
            self.close(")")?;
            inner
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            self.number()?
        } else if self.rest.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            self.named()?
        } else {
            return Err(self.expected("a number"));
        };
        self.work.charge(value)
    }

    fn number(&mut self) -> Outcome {
        let start = self.rest;
        self.take_while(|letter| letter.is_ascii_digit() || matches!(letter, '.' | '_'));
        if let Some(exponent) = self.rest.strip_prefix(['e', 'E']).map(|it| it.strip_prefix(['+', '-']).unwrap_or(it))
            && exponent.starts_with(|first: char| first.is_ascii_digit())
        {
            self.rest = exponent;
            self.take_while(|letter| letter.is_ascii_digit());
        }
        Number::parse(&start[..start.len() - self.rest.len()])
    }

    fn named(&mut self) -> Outcome {
        self.eat(&["math.", "Math."]);
        let name = self.take_while(|letter| letter.is_alphanumeric() || letter == '_');
        if !self.eat(&["("]) {
            return (self.variable)(name);
        }
        let is_list = self.eat(&["["]);
        let mut arguments = vec![self.sum()?];
        while self.eat(&[","]) {
            arguments.push(self.sum()?);
        }
        if is_list {
            self.close("]")?;
        }
        self.close(")")?;
        functions::apply(&name.to_ascii_lowercase(), &arguments)
    }

    fn eat(&mut self, spellings: &[&str]) -> bool {
        self.rest = self.rest.trim_start();
        let after = spellings.iter().find_map(|spelling| self.rest.strip_prefix(spelling));
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|letter| !belongs(letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn close(&mut self, bracket: &str) -> Result<(), String> {
        if self.eat(&[bracket]) { Ok(()) } else { Err(self.expected(&format!("`{bracket}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim_start() {
            "" => format!("Expected {what} at the end of the expression."),
            rest if rest.starts_with(',') => "Write numbers without commas, such as 1234.5.".into(),
            rest => format!("Expected {what} at `{}`. Write only math, such as 2 * (3 + 4).", excerpt(rest, 20)),
        }
    }
}
