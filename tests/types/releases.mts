/** Checked by tsc: a program typed against a release accepts what the module is typed to give today. */

import type * as Released from "../../fixtures/releases/7735c32/recompute-tax.mjs";
import type * as Current from "../../www/recompute-tax.mjs";

type Accepts<Then, Now extends Then> = [Then, Now];

export type Compatible = [
  Accepts<typeof Released, typeof Current>,
  Accepts<Released.Input, Current.Input>,
  Accepts<Released.Issue, Current.Issue>,
  Accepts<Released.Report, Current.Report>,
  Accepts<Released.Refusal, Current.Refusal>,
  Accepts<Released.Estimate, Current.Estimate>,
  Accepts<Released.Remarks, Current.Remarks>,
  Accepts<Released.Policy, Current.Policy>,
  Accepts<Released.Plan, Current.Plan>,
];
