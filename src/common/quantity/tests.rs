use super::print::{count, duration, figure, roughly};
use super::{Exact, GIB, Rounding, Unit};

fn exact(text: &str) -> Exact {
    Exact::parse(text).unwrap()
}

#[test]
fn an_exact_number_rounds_in_the_direction_asked_for() {
    for (number, down_nearest_up) in [
        ("12.345", ["12.3", "12.3", "12.4"]),
        ("-0.001235", ["-0.00123", "-0.00124", "-0.00124"]),
        ("99.96", ["99.9", "100", "100"]),
        ("123456.5", ["123456", "123457", "123457"]),
        ("9.996e30", ["9.99e30", "1e31", "1e31"]),
        ("2.50e-30", ["2.5e-30"; 3]),
        ("-0.0", ["0"; 3]),
    ] {
        let rounded = [Rounding::Down, Rounding::Nearest, Rounding::Up].map(|way| exact(number).text(3, way));
        assert_eq!(rounded, down_nearest_up);
    }
}

#[test]
fn a_rounded_number_stays_on_its_side_of_a_limit() {
    for (number, limit, shown) in [
        ("25.123456", "30", "25.1"),
        ("25.00004", "25", "25.00004"),
        ("24.99996", "25", "24.99996"),
        ("25.126", "25.127", "25.1"),
        ("25.16", "25.17", "25.16"),
        ("25.125", "25.125", "25.125"),
    ] {
        assert_eq!(exact(number).text_apart_from(&exact(limit), 3), shown);
    }
}

#[test]
fn estimates_print_with_about_three_digits() {
    assert_eq!([0.0, 0.012_34, 1.234, -12.34, 999.96].map(figure), ["0", "0.012", "1.23", "−12.3", "1,000"]);
    assert_eq!([-0.2, 999.0, 1_234_567.0].map(count), ["0", "999", "1,234,567"]);
    assert_eq!([Unit::Gib, Unit::Gb].map(|unit| unit.bytes(79.18 * GIB)), ["79.2 GiB", "85.0 GB"]);
    assert_eq!([2_097_152.0, 2048.0].map(|bytes| Unit::Gib.bytes(bytes)), ["0.0020 GiB", "0.0000019 GiB"]);
    assert_eq!([2.345, 37_612.0].map(roughly), ["2.35", "38,000"]);
    assert_eq!(
        [0.25, 90.0, 180.0, 7200.0, 864e3].map(duration),
        ["250.0 ms", "90.0 s", "3.00 min", "2.00 h", "10.0 days"]
    );
}
