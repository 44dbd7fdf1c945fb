//! The accuracy page, which is the generated page of the docs read back as blocks.

use super::{Block, Table};

pub fn blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut heading) = (Vec::new(), "");
    for part in page.split("\n\n").map(str::trim) {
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

/// A peak that was measured, traced or published, beside its estimate.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    /// The heading of its table.
    pub evidence: String,
    pub label: String,
    pub reference_gib: f64,
    pub estimate_gib: f64,
    /// In percent with its sign, from more digits than the two figures have.
    pub error: String,
}

/// The page's tables have a peak either under its own heading, or in a row that names it; its estimate and the error
/// follow.
pub fn cases(blocks: &[Block]) -> Vec<Case> {
    let of_block = |block: &Block| match block {
        Block::Table(table) => table.rows.iter().filter_map(|row| case(table, &row.cells)).collect(),
        Block::Details(_, inner) => cases(inner),
        Block::Heading(_) | Block::Paragraph(_) | Block::List(_) | Block::Code(_) | Block::Bar(_) => Vec::new(),
    };
    blocks.iter().flat_map(of_block).collect()
}

fn case(table: &Table, cells: &[String]) -> Option<Case> {
    let column = |name: &str| table.columns.iter().position(|column| column == name);
    let published = || column("Published").filter(|&at| cells[at - 1] == "peak, GiB");
    let in_mib = || column("Peak, MiB").map(|at| (at, 1024.0));
    let (at, per_gib) = column("Peak, GiB").or_else(published).map(|at| (at, 1.0)).or_else(in_mib)?;
    let [reference, estimate, error] = cells.get(at..at + 3)? else { return None };
    let gib = |text: &str| Some(text.parse::<f64>().ok()? / per_gib);
    Some(Case {
        evidence: table.title.clone(),
        label: cells[0].clone(),
        reference_gib: gib(reference)?,
        estimate_gib: gib(if estimate == "=" { reference } else { estimate })?,
        error: error.clone(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_reference_with_a_peak_is_a_case() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let read = |path| std::fs::read_to_string(path).unwrap();
        let cases = super::cases(&super::blocks(&read(folder.join("docs/accuracy.md"))));
        let files = std::fs::read_dir(folder.join("fixtures/reference")).unwrap().map(|file| file.unwrap().path());
        let files = files.filter(|path| path.is_file()).map(read);
        let peaks: usize = files.map(|text| text.lines().filter(|line| line.contains("\"peak_bytes\"")).count()).sum();
        assert_eq!(cases.len(), peaks);
        for case in cases {
            let shown = 100.0 * (case.estimate_gib / case.reference_gib - 1.0);
            assert!((shown - case.error.parse::<f64>().unwrap()).abs() < 1.1, "{case:?}");
        }
    }
}
