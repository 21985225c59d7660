//! A small bar chart of each row that has a goal.

use crate::{ART, FLOOR, report::number, rows::Row};

const COLUMNS: usize = 3;
const PANEL: (usize, usize) = (290, 140);
const MARGIN: usize = 16;
const LABEL_WIDTH: usize = 84;
const LONGEST_BAR: f64 = 140.0;

pub fn svg(rows: &[Row]) -> String {
    let panels: Vec<_> = rows.iter().filter(|row| row.goal.is_some()).enumerate().map(panel).collect();
    let (width, height) = (COLUMNS * PANEL.0 + MARGIN, panels.len().div_ceil(COLUMNS) * PANEL.1 + 2 * MARGIN);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
{}<text x="{MARGIN}" y="{}" fill="#59636e">Shorter is better. "ideal" is a bare client with no checks.</text>
</svg>
"##,
        panels.concat(),
        height - 12
    )
}

fn panel((index, row): (usize, &Row)) -> String {
    let (x, y) = (MARGIN + index % COLUMNS * PANEL.0, MARGIN + index / COLUMNS * PANEL.1);
    let most = row.medians.iter().map(|(_, median)| *median).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(place, &(client, median)): (usize, &(&str, f64))| {
        let (top, length) = (22 + place * 19, median / most * LONGEST_BAR);
        let colour = match client {
            ART => "#0b6bcb",
            FLOOR => "#d8dee4",
            _ => "#8c959f",
        };
        format!(
            r#"<text y="{line}">{client}</text><rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1}" height="14" fill="{colour}"/><text x="{end:.1}" y="{line}">{}</text>
"#,
            number(median),
            line = top + 11,
            end = LABEL_WIDTH as f64 + length + 5.0,
        )
    };
    format!(
        r#"<g transform="translate({x} {y})"><text y="12"><tspan font-weight="bold">{}</tspan>, {}</text>
{}</g>
"#,
        row.name,
        row.unit,
        row.medians.iter().enumerate().map(bar).collect::<String>()
    )
}
