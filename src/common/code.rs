use super::choice::choices;

choices! {
    /// The kind of a problem or a finding. A code keeps its name in every later release.
    pub enum Code {
        // Files and links.
        Unreadable = "unreadable",
        BadEncoding = "bad-encoding",
        NotJson = "not-json",
        BadSyntax = "bad-syntax",
        UnsupportedFile = "unsupported-file",
        TooLarge = "too-large",
        TooDeep = "too-deep",
        NumberTooLarge = "number-too-large",
        DamagedLink = "damaged-link",
        UnsupportedVersion = "unsupported-version",
        BadUsage = "bad-usage",
        // Keys and values.
        NotAnObject = "not-an-object",
        MissingKey = "missing-key",
        UnknownKey = "unknown-key",
        DuplicateKey = "duplicate-key",
        WrongType = "wrong-type",
        UnknownValue = "unknown-value",
        OutOfRange = "out-of-range",
        Blank = "blank",
        Negative = "negative",
        NotPositive = "not-positive",
        BadDate = "bad-date",
        // Scenarios.
        BadModel = "bad-model",
        UnsupportedModel = "unsupported-model",
        BadLayout = "bad-layout",
        WrongMode = "wrong-mode",
        // The audit's checks.
        FlopTaxOverLimit = "flop-tax-over-limit",
        RecomputeExceedsForward = "recompute-exceeds-forward",
        SavingExceedsVram = "saving-exceeds-vram",
        FlopTaxMismatch = "flop-tax-mismatch",
        ScenarioMismatch = "scenario-mismatch",
        MeasurementMismatch = "measurement-mismatch",
        ScenarioDoesNotFit = "scenario-does-not-fit",
    }
}
