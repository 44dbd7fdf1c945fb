/// From the lowest number to the highest. Equal items keep their order, and `number` is asked once for each.
pub fn sorted_by<T>(items: impl IntoIterator<Item = T>, number: impl Fn(&T) -> f64) -> Vec<T> {
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    let numbers: Vec<f64> = items.iter().flatten().map(number).collect();
    order_of(&numbers).into_iter().filter_map(|index| items[index].take()).collect()
}

fn order_of(numbers: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..numbers.len()).collect();
    order.sort_by(|&one, &other| numbers[one].total_cmp(&numbers[other]));
    order
}
