//! The value of a sum in the goal, for when a model without tools gives no answer at all.

/// Words that may stand around a sum without changing what is asked.
const ASKING: [&str; 10] =
    ["what", "what's", "is", "how", "much", "calculate", "compute", "evaluate", "solve", "please"];

/// The value, if the goal asks for a flat `+ - * /` expression and nothing else: a date or a range is not a sum.
pub(super) fn in_goal(goal: &str) -> Option<String> {
    let words = goal.trim_end_matches(['?', '.', '=', '!', ' ', '\n']).split_whitespace();
    let words: Vec<_> =
        words.skip_while(|word| ASKING.contains(&word.trim_end_matches(':').to_lowercase().as_str())).collect();
    let is_date = matches!(words[..], [word] if ['-', '/'].iter().any(|&mark| word.matches(mark).count() > 1));
    let value = evaluate(&words.join(" ")).filter(|value| value.is_finite() && !is_date)?;
    // Twelve digits hide the error of binary fractions. Past them a float would print digits that it does not know.
    let rounded: f64 = format!("{value:.11e}").parse().ok()?;
    (value.abs() < 1e12).then(|| rounded.to_string())
}

fn evaluate(expression: &str) -> Option<f64> {
    let (mut term, mut rest) = number(expression).filter(|(_, rest)| !rest.is_empty())?;
    let mut sum = 0.0;
    while !rest.is_empty() {
        let (operator, after) = rest.split_at_checked(1)?;
        let (operand, after) = number(after.trim_start())?;
        match operator {
            "+" | "-" => {
                sum += term;
                term = if operator == "-" { -operand } else { operand };
            }
            "*" => term *= operand,
            "/" => term /= operand,
            _ => return None,
        }
        rest = after;
    }
    Some(sum + term)
}

fn number(text: &str) -> Option<(f64, &str)> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    Some((text[..text.len() - rest.len()].parse().ok()?, rest.trim_start()))
}
