/** Checked by tsc: a program typed against a release accepts what the module is typed to give today. */

import type * as First from "../../fixtures/releases/7735c32/recompute-tax.mjs";
import type * as Second from "../../fixtures/releases/b11d0a6/recompute-tax.mjs";
import type * as Current from "../../www/recompute-tax.mjs";

type Accepts<Then, Now extends Then> = [Then, Now];

/** A release's type after the upgrade steps in docs/changelog.md. */
type Upgraded<Then> = Then extends (...input: infer Input) => infer Result
  ? (...input: Input) => Upgraded<Result>
  : Then extends unknown[]
    ? Upgraded<Then[number]>[]
    : Then extends object
      ? {
          [Key in keyof Then as Exclude<Key, "peak_with_workspace_bytes">]: Key extends "fit"
            ? Then[Key] | "unknown"
            : Upgraded<Then[Key]>;
        }
      : Then;

export type Compatible = [
  Accepts<Upgraded<typeof First>, typeof Current>,
  Accepts<Upgraded<typeof Second>, typeof Current>,
  Accepts<Second.Input, Current.Input>,
  Accepts<First.Issue & Second.Issue, Current.Issue>,
  Accepts<First.Report & Second.Report, Current.Report>,
  Accepts<First.Refusal & Second.Refusal, Current.Refusal>,
  Accepts<Upgraded<First.Estimate> & Upgraded<Second.Estimate>, Current.Estimate>,
  Accepts<First.Remarks & Second.Remarks, Current.Remarks>,
  Accepts<Second.Policy, Current.Policy>,
  Accepts<Upgraded<First.Plan> & Upgraded<Second.Plan>, Current.Plan>,
];
