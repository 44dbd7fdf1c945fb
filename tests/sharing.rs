//! Links, and reports that keep a record's text as text.

#[path = "support/records.rs"]
mod records;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use records::*;
use sha2::{Digest, Sha256};

const LINK: &str = include_str!("../fixtures/links/version-1.txt");
const LINKED: &str = include_str!("../fixtures/links/version-1.json");
const MARKUP: &str = include_str!("../fixtures/pass/markup.json");

#[track_caller]
fn assert_refused(link: &str, phrases: &[&str]) {
    let output = run(&["read-link", "-"], link);
    assert_eq!((output.code, output.stdout.as_str()), (2, ""));
    assert_says(&output.stderr.into(), phrases);
}

fn sha256(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// Follows the format's description, and no code of the product's.
fn link_of(text: &str) -> String {
    let packed = miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 1);
    format!("#r1.{}.{}", &sha256(text)[..8], URL_SAFE_NO_PAD.encode(packed))
}

#[test]
fn a_link_of_version_1_opens_for_ever() {
    assert_eq!(run(&["read-link", LINK.trim()], "").stdout, LINKED);
}

#[test]
fn a_link_of_version_2_opens_for_ever() {
    let linked = run(&["read-link", "-"], include_str!("../fixtures/links/version-2.txt")).stdout;
    assert_eq!(linked, include_str!("../fixtures/links/version-2.json"));
}

#[test]
fn a_link_gives_back_the_text_of_any_record_valid_or_not() {
    for text in [LINKED, MARKUP, &record(&[(VRAM, "\"1e\""), (SAVED, "4.0E+1")]).replace('\n', "\r\n")] {
        let link = run(&["link", "-", "--page", "https://example.org/app/#old"], text).stdout;
        assert!(link.starts_with("https://example.org/app/#r1."), "{link}");
        assert_eq!(run(&["read-link", "-"], link).stdout, text);
    }
}

#[test]
fn a_link_survives_mail() {
    let (start, end) = LINK.trim().split_at(70);
    let fragment = LINK.split_once('#').unwrap().1;
    for link in [&format!("<{start}\r\n  {end}>."), &format!("[record]({start}{end})"), fragment] {
        assert_eq!(run(&["read-link", "-"], link).stdout, LINKED);
    }
}

#[test]
fn a_cut_or_damaged_link_is_refused() {
    let link = LINK.trim();
    let start = link.find('#').unwrap();
    for end in [start + 3, start + 8, start + 13, link.len() / 2, link.len() - 4] {
        assert_refused(&link[..end], &["damaged-link", "cut short"]);
    }
    for at in [start + 5, start + 20, link.len() / 2] {
        let other = if &link[at..=at] == "0" { "1" } else { "0" };
        assert_refused(&format!("{}{other}{}", &link[..at], &link[at + 1..]), &["damaged-link"]);
    }
    assert_refused("https://example.org/#section", &["damaged-link", "no record"]);
    assert_refused(&link_of("plain text"), &["not-json"]);
}

#[test]
fn a_newer_link_asks_for_a_newer_release() {
    assert_refused(&LINK.replace("#r1.", "#r4."), &["unsupported-version", "newer"]);
}

#[test]
fn a_link_may_unpack_to_4_mib() {
    let of_size = |bytes: usize| "{}".to_owned() + &" ".repeat(bytes - 2);
    assert_eq!(run(&["read-link", "-"], link_of(&of_size(4 << 20))).stdout.len(), 4 << 20);
    assert_refused(&link_of(&of_size((4 << 20) + 1)), &["too-large", "4 MiB"]);
}

#[test]
fn a_deflate_bomb_is_refused() {
    use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress, create_comp_flags_from_zip_params};
    // After a full flush a block stands alone, so a thousand copies of it unpack to a GiB.
    let mut compressor = CompressorOxide::new(create_comp_flags_from_zip_params(6, -15, 0));
    let mut block = vec![0; 1 << 16];
    let (_, _, length) = compress(&mut compressor, &vec![b' '; 1 << 20], &mut block, TDEFLFlush::Full);
    assert_refused(&format!("#r1.00000000.{}", URL_SAFE_NO_PAD.encode(block[..length].repeat(1024))), &["too-large"]);
}

#[test]
fn no_link_is_made_that_could_not_be_opened() {
    // Each of these takes two bytes in UTF-16 and three in a link.
    let text = format!("\"{}\"", "語".repeat(1_500_000));
    let output = run(&["link", "-"], text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(output.code, 2);
    assert_says(&output.stderr.into(), &["4 MiB"]);
}

#[test]
fn the_markdown_report_has_what_a_review_needs() {
    let text = include_str!("../fixtures/review/llama-4k-full.json");
    let report = run(&["check", "-", "--format", "markdown"], text).stdout;
    let parts = ["audit: review", "100 × 50.57", "| Claimed | Derived |", "Assumptions", "Scope:", &sha256(text)];
    assert_says(&report.into(), &[&parts[..], &[env!("CARGO_PKG_VERSION")]].concat());
}

/// The same markup in each place from which a report quotes the user.
fn records_with_markup() -> [String; 4] {
    let markup = parsed(MARKUP)["population"].to_string();
    let short = r#""<b>|`x` @a [b](c)\n# d\u001b[2J\u202e""#;
    let named = format!(
        r#"{{"model": "gpt2", "sequence_length": 1, "gpu": {{"vram_gib": 8, "bf16": false, "name": {short}}}}}"#
    );
    let measurement = format!(r#"{{"device": {markup}, "held_bytes": 1, "sources": {{"held_bytes": {markup}}}}}"#);
    [
        MARKUP.into(),
        record(&[(&short[1..short.len() - 1], "-1"), ("observedAt", short), ("basis", short), (VRAM, short)]),
        record(&[("scenario", &named), ("measurement", &measurement)]),
        record(&[("scenario", &format!(r#"{{"model": {{"model_type": {short}}}, "sequence_length": 1}}"#))]),
    ]
}

#[test]
fn markup_stays_text_in_markdown() {
    for text in records_with_markup() {
        let report = run(&["check", "-", "--format", "markdown"], &text).stdout;
        assert_says(&report.as_str().into(), &["&lt;", "\\|", "\\`", "\\@\u{200B}", "\\["]);
        // Of what is not escaped, only our own tables, bold titles and headings may be markup.
        let bare = ["\\\\", "\\`", "\\|", "\\[", "\\$", "\\@\u{200B}"].iter().fold(report, |s, e| s.replace(e, ""));
        for line in bare.lines() {
            assert!(!line.contains(['<', '>', '`', '[', '@', '$']) && !line.starts_with("# "), "{line}");
            assert_eq!(line.matches('|').count(), if line.starts_with('|') { 6 } else { 0 }, "{line}");
        }
    }
    let report = run(&["check", "-", "--format", "markdown"], MARKUP).stdout;
    assert_says(&report.into(), &[r"\*\*bold\*\* \_slanted\_", r"https\://", r"www\.example", "&amp;lt;"]);
}

#[test]
fn no_escape_of_a_users_reaches_the_terminal() {
    let raw = record(&[("population", "\"\u{9B}31m \u{202E} \u{7F}\"")]);
    for text in records_with_markup().into_iter().chain([raw]) {
        let link = link_of(&text);
        for (line, stdin) in [
            ("check -", &text),
            ("check - --json", &text),
            ("check - --format markdown", &text),
            ("compare fixtures/pass/synthetic.json -", &text),
            ("estimate -", &text),
            ("plan -", &text),
            ("record - --max-tax 1", &text),
            ("settings -", &text),
            ("read-link -", &link),
        ] {
            let output = run(&line.split(' ').collect::<Vec<_>>(), stdin);
            let printed = output.stdout + &output.stderr;
            let obeyed = |c: char| c.is_control() && c != '\n' || c == '\u{202E}';
            assert!(!printed.is_empty() && !printed.contains(obeyed), "{line}: {printed:?}");
        }
    }
    assert_says(&run(&["check", "-"], MARKUP).stdout.into(), &["</script>", r"\u001b[2J"]);
}
