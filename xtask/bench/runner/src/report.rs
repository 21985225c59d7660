//! The rows as Markdown and as JSON.

use serde_json::{Map, Value};

use crate::{ART, CLIENTS, rows::Row};

pub fn tables(rows: &[Row]) -> String {
    let compared = rows.iter().filter(|row| row.is_compared).map(|row| {
        let figures = CLIENTS.map(|client| row.of(client).map(number).unwrap_or_default());
        let lead = row.lead().map(|lead| format!("{lead:.2}")).unwrap_or_default();
        let goal = row.goal.map(|goal| match row.lead() {
            Some(lead) if lead < goal => format!("{goal:.1}, missed"),
            _ => format!("{goal:.1}"),
        });
        [&[row.name.clone(), row.unit.into()][..], &figures, &[lead, goal.unwrap_or_default()]].concat()
    });
    let alone = rows.iter().filter(|row| !row.is_compared);
    let alone = alone.map(|row| vec![row.name.clone(), row.unit.into(), row.of(ART).map(number).unwrap_or_default()]);
    table(&[&["Workload", "Unit"][..], &CLIENTS, &["Best peer / art", "Goal"]].concat(), compared.collect())
        + &table(&["Workload", "Unit", ART], alone.collect())
}

/// A Markdown table whose columns line up, or nothing if it has no rows.
pub fn table(heads: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let width = |(column, head): (usize, &&str)| {
        rows.iter().map(|row| row[column].chars().count()).fold(head.len(), usize::max)
    };
    let widths: Vec<_> = heads.iter().enumerate().map(width).collect();
    let line = |cells: &Vec<String>| {
        cells.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    let top = [heads.iter().map(|head| head.to_string()).collect(), widths.iter().map(|it| "-".repeat(*it)).collect()];
    format!("\n{}", top.iter().chain(&rows).map(line).collect::<String>())
}

/// With a decimal below 100, and commas between thousands.
pub fn number(value: f64) -> String {
    if value < 100.0 {
        return format!("{value:.1}");
    }
    let mut digits = format!("{value:.0}");
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub fn json<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let medians = |row: &Row| row.medians.iter().map(|(client, it)| (*client, (it * 100.0).round() / 100.0)).collect();
    let rows: Map<String, Value> = rows.into_iter().map(|row| (row.name.clone(), medians(row))).collect();
    format!("{:#}\n", Value::Object(rows))
}
