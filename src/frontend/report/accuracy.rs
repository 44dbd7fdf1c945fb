//! The accuracy page, which is the generated page of the docs read back as blocks.

use super::{Block, Table};

pub fn blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut heading) = (Vec::new(), "");
    for part in page.split("\n\n").map(str::trim).filter(|part| !part.starts_with("<!--")) {
        if part.starts_with('#') {
            heading = part.trim_start_matches(['#', ' ']);
            blocks.push(Block::Heading(heading.into()));
        } else if part.starts_with('|') {
            let mut rows =
                part.lines().map(|line| line.trim_matches('|').split('|').map(str::trim).collect::<Vec<_>>());
            let mut table = Table::new(heading, &rows.next().unwrap_or_default(), 1);
            rows.skip(1).for_each(|cells| table.row(&cells));
            let cases = table.rows.len();
            let table = Block::Table(table);
            blocks.push(if cases > 10 {
                Block::Details(format!("All {cases} cases, the worst first"), vec![table])
            } else {
                table
            });
        } else {
            blocks.push(Block::Paragraph(part.into()));
        }
    }
    blocks
}
