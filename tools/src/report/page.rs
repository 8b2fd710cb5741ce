//! The frame of a report's page. It has no scripts and loads nothing, and `maud` escapes all text.

use maud::{DOCTYPE, Html, html};
use pipemill::measure::Machine;
use pipemill::table::Table;

use super::MARK;

pub fn whole(title: &str, body: Html) -> Html {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content=(MARK);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (Html::from_already_escaped_const(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                (body)
                footer { "pipemill " (env!("CARGO_PKG_VERSION")) " on " (Machine::this()) }
            }
        }
    }
}

/// A few large figures, each with its name.
pub fn headline(figures: &[(&str, String)]) -> Html {
    html! {
        dl { @for (name, figure) in figures { div { dt { (name) } dd { (figure) } } } }
    }
}

pub fn table(table: &Table) -> Html {
    html! {
        table {
            tr { @for heading in &table.0[0] { th { (heading) } } }
            @for row in &table.0[1..] { tr { @for cell in row { td { (cell) } } } }
        }
    }
}

/// Each name is also the class that gives its colour.
pub fn legend<'a>(names: impl IntoIterator<Item = &'a str>) -> Html {
    html! {
        p.legend { @for name in names { span class=(name) { (name) } } }
    }
}
