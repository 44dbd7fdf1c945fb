//! Writes the JavaScript module's types from the structs. `UPDATE=1 cargo test` writes the file again.

use std::{env, fs};

use ts_rs::{Config, TS};

use crate::api::typed::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/www/recompute-tax.d.mts");

const FUNCTIONS: &str = r#"/**
 * Recompute Tax for programs. The module is ready on import, touches no DOM and makes no request.
 * Each result is what the command of the same name prints with `--json`.
 *
 * Generated from the structs in src/api.
 */

/** Audits a record. Bad input gives the status `invalid`, not an exception. */
export function check(record: Input): Report;

/** The memory and FLOPs of one run. In prefill it has the keys of `PromptReach` too. */
export function estimate(run: Input | File[], keys?: Keys): (EstimateResult & Partial<PromptReach> & NotRefused) | Refusal;

/** Compares the policies for a run and finds the fastest that fits. */
export function plan(run: Input | File[], keys?: Keys): Plan | Refusal;

/** Explains the out-of-memory error among some files. The others describe the run. */
export function diagnose(run: Input | File[], keys?: Keys): (Diagnosis & NotRefused) | Refusal;

/** The scenario that some files add up to, and where each setting came from. */
export function load(run: Input | File[], keys?: Keys): (Loaded & NotRefused) | Refusal;

/** One of several files that describe a run. Its name is only for messages and diffs. */
export type File = { name: string; content: Input };

/** Scenario keys, which override the files. */
export type Keys = Record<string, unknown>;

/**
 * A file's text or bytes, or a plain object.
 * Text and bytes keep the digits as written and reveal a key that stands twice; an object cannot.
 */
export type Input = string | Uint8Array | object;

/** Only a refusal has a status, so testing it tells the two apart. */
export type NotRefused = { status?: undefined };

export type Estimate = Figures & NotRefused;

export type Plan = PlanResult & NotRefused;
"#;

fn declaration<T: TS>() -> String {
    let text = format!("\n{}export {}\n", T::docs().unwrap_or_default(), T::decl(&Config::new()));
    text.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

#[test]
fn the_typescript_types_are_current() {
    #[rustfmt::skip]
    let types = [
        declaration::<Report>(), declaration::<Check>(), declaration::<Issue>(), declaration::<Refusal>(),
        declaration::<Estimate>(), declaration::<Figures>(), declaration::<Memory>(), declaration::<Flops>(),
        declaration::<ForwardParts>(), declaration::<RoughTime>(), declaration::<Remarks>(),
        declaration::<PromptReach>(), declaration::<Plan>(), declaration::<PolicyRow>(), declaration::<LeverRow>(),
        declaration::<Best>(), declaration::<Suggestion>(), declaration::<JsonObject>(), declaration::<Status>(),
        declaration::<Outcome>(), declaration::<Basis>(), declaration::<Code>(), declaration::<Fit>(),
        declaration::<MemoryPart>(), declaration::<Counting>(), declaration::<Policy>(), declaration::<Pick>(),
        declaration::<Speed>(), declaration::<LayoutRow>(), declaration::<Loaded>(), declaration::<FilesRead>(),
        declaration::<FileRead>(), declaration::<SettingRead>(), declaration::<Diagnosis>(), declaration::<Cause>(),
        declaration::<ErrorFigures>(), declaration::<FailedTensor>(), declaration::<FirstFailure>(), declaration::<Fix>(),
        declaration::<Measured>(), declaration::<FigureCompared>(), declaration::<GapExplained>(),
        declaration::<UnexpectedBlocks>(), declaration::<FileMeasured>(), declaration::<Agreement>(),
        declaration::<Quantity>(), declaration::<Source>(),
    ];
    let text = FUNCTIONS.to_owned() + &types.concat();
    if env::var_os("UPDATE").is_some() {
        fs::write(FILE, &text).unwrap();
    }
    assert!(fs::read_to_string(FILE).unwrap() == text, "{FILE} is stale. Run: UPDATE=1 cargo test");
}
