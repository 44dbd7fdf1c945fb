/// The local day and time of an instant, as `2026-10-08 14:30`.
pub fn local_time(milliseconds: f64) -> String {
    let date = js_sys::Date::new(&milliseconds.into());
    let (month, day, hours, minutes) = (date.get_month() + 1, date.get_date(), date.get_hours(), date.get_minutes());
    format!("{}-{month:02}-{day:02} {hours:02}:{minutes:02}", date.get_full_year())
}

pub fn today() -> String {
    local_time(js_sys::Date::now()).split(' ').next().unwrap_or_default().into()
}
