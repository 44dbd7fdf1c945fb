//! Standard output.

use std::io::{IsTerminal, Write};

use terminal_size::{Width, terminal_size};

use crate::api::Answer;
use crate::common::problem::Problem;
use crate::frontend::report::{Block, text};

/// An exit code, or why the input was refused.
pub type Exit = Result<u8, Vec<Problem>>;

/// For a file or a pipe.
const DEFAULT_WIDTH: usize = 110;
/// Two columns of a table need this much.
const LEAST_WIDTH: usize = 40;

/// As wide as `COLUMNS` says, or as the terminal is.
pub fn for_terminal(blocks: &[Block]) -> String {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = asked
        .or_else(|| terminal_size().filter(|_| std::io::stdout().is_terminal()).map(|(Width(columns), _)| columns));
    text::render(blocks, width.map_or(DEFAULT_WIDTH, usize::from).max(LEAST_WIDTH))
}

/// A reader that has left, as `head` does, is no error. A full disk is.
pub fn print(text: &str) {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            eprintln!("error: the output could not be written: {error}");
            std::process::exit(2)
        }
        _ => {}
    }
}

pub fn answered(answer: Answer) -> Exit {
    print(&format!("{answer}\n"));
    Ok(answer.exit_code())
}

pub fn done(text: &str) -> Exit {
    print(text);
    Ok(0)
}
