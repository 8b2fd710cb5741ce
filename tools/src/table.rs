//! Rows of figures, lined up for a terminal.

use std::fmt;

/// The first row holds the headings. The first column is set left, and the others right.
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self(vec![headings.iter().map(ToString::to_string).collect()])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(cells.into_iter().collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.0.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        for row in &self.0 {
            let cells = row.iter().enumerate().map(|(column, cell)| match column {
                0 => format!("  {cell:<0$}", width(0)),
                _ => format!("  {cell:>0$}", width(column)),
            });
            writeln!(formatter, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
