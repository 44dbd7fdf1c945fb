//! The commands on records.

use clap::ArgMatches;
use std::path::PathBuf;

use super::output::{Exit, done, for_terminal, print};
use super::{arguments, files, input};
use crate::Answer;
use crate::api::{Content, RunFile};
use crate::audit::{Audit, Check, Outcome, Status};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::{Document, MAX_BYTES};
use crate::common::problem::Problem;
use crate::common::quantity::print::several;
use crate::common::secrets::MASK;
use crate::common::words::{is_unprintable, printable};
use crate::frontend::link;
use crate::frontend::report::{self, Block, markdown};
use crate::frontend::workspace::comparison::{Column, Comparison, Order, Row};

/// The measurements in the files that `--confirm` names.
fn evidence(matches: &ArgMatches) -> Result<Vec<RunFile>, Problem> {
    let read = |path: &PathBuf| {
        let file = files::file(path)?;
        let refusal = |code, message: &str| Problem::new(code, "", format!("{}: {message}", file.name));
        let parts = match file.content().map_err(|problem| refusal(problem.code, &problem.located()))? {
            Content::OfRun(parts) => parts,
            _ => Vec::new(),
        };
        let measured = parts.into_iter().find(|part| part.measurement().is_some());
        measured
            .ok_or_else(|| refusal(Code::UnsupportedFile, "This is no snapshot, and no log with a figure of memory."))
    };
    matches.get_many::<PathBuf>("confirm").into_iter().flatten().map(read).collect()
}

/// Files that cannot confirm the record must not end in a pass.
fn confirmed(document: &Document, files: &[RunFile]) -> Audit {
    let audit = Audit::with_files(document, &Vec::from_iter(files.iter().filter_map(RunFile::as_measured)));
    let is_open = |check: &&Check| check.code == Code::MeasurementMismatch && check.outcome == Outcome::Unknown;
    match audit.checks.iter().find(is_open).filter(|_| !files.is_empty()) {
        Some(check) => {
            Audit::refusing(Problem::new(Code::BadUsage, "", format!("{}. {}", check.title(), check.detail)))
        }
        None => audit,
    }
}

/// Each file is read, reported and dropped before the next.
pub fn check(matches: &ArgMatches) -> u8 {
    let format = if matches.get_flag("json") { "json" } else { arguments::text(matches, "format").unwrap_or("text") };
    let many = arguments::files(matches).nth(1).is_some();
    let (mut counts, evidence) = ([0; 3], evidence(matches));
    for path in arguments::files(matches) {
        let name = input::name(path);
        let document = input::record(path);
        let audit = match (&document, &evidence) {
            (Ok(document), Ok(files)) => confirmed(document, files),
            (Err(problem), _) | (_, Err(problem)) => Audit::refusing(problem.clone()),
        };
        counts[audit.status() as usize] += 1;
        print(&match format {
            "json" => format!("{}\n", Answer::of_audit(&audit, many.then_some(&name))),
            "markdown" if many => {
                let mut blocks = report::audit::full(&audit, document.as_ref().ok());
                blocks.insert(1, Block::Paragraph(format!("File: {name}")));
                markdown::render(&blocks) + "\n"
            }
            "markdown" => markdown::render(&report::audit::full(&audit, document.as_ref().ok())),
            _ => for_terminal(&report::audit::brief(&name, &audit)),
        });
    }
    if many && format == "text" {
        let [pass, review, invalid] = counts;
        print(&format!(
            "{}: {pass} pass, {review} review, {invalid} invalid\n",
            several(pass + review + invalid, "record")
        ));
    }
    counts.iter().rposition(|&count| count > 0).unwrap_or(Status::Invalid as usize) as u8
}

pub fn compare(matches: &ArgMatches) -> Exit {
    let mut comparison = Comparison::default();
    for path in arguments::files(matches) {
        let file = files::file(path).map_err(|problem| vec![problem])?;
        let content = file.content().map_err(|problem| vec![problem])?;
        let saved =
            if let Content::Comparison(saved) = &content { Comparison::of_json(&saved.value).ok() } else { None };
        // A comparison that comes first keeps its chosen pair.
        comparison = saved
            .filter(|_| comparison.rows.is_empty())
            .unwrap_or_else(|| comparison.with(Row::all_of(&file.name, Ok(content), &input::today())));
    }
    let order =
        arguments::text(matches, "sort").and_then(Column::spelt).map(|column| Order { column, descending: false });
    let blocks = comparison.report(order, arguments::unit(matches));
    done(&match arguments::text(matches, "format") {
        Some("json") => comparison.within_limits().map_err(|problem| vec![problem])?.exported(order).text,
        Some("markdown") => markdown::render(&blocks),
        _ => for_terminal(&blocks),
    })
}

pub fn link(matches: &ArgMatches) -> Exit {
    let page = arguments::text(matches, "page").and_then(|page| page.split('#').next()).unwrap_or("");
    let path = arguments::files(matches).next().expect("it is required");
    let document = input::record(path).map_err(|problem| vec![problem])?;
    let masked = document.masked();
    if *masked != document {
        eprintln!("note: the file seems to hold a token or a password. The link has {MASK} in its place.");
    }
    done(&format!("{}#{}\n", printable(page), link::fragment(None, &masked.text)))
}

pub fn read_link(matches: &ArgMatches) -> Exit {
    let read = || {
        let link = match arguments::text(matches, "link").unwrap_or("-") {
            "-" => String::from_utf8_lossy(&input::bytes("-".as_ref(), 2 * MAX_BYTES)?).into_owned(),
            link => link.into(),
        };
        Ok(Document::read(&link::open(&link)?.document)?)
    };
    let document = read().map_err(|problem: Problem| vec![problem])?;
    // JSON allows a few characters raw that a terminal would obey. Written again, they are escaped.
    let is_safe = !document.text.chars().any(|c| is_unprintable(c) && !c.is_ascii_whitespace());
    done(&if is_safe { document.text } else { document.value.pretty() })
}
