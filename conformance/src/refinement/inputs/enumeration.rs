//! An order in which to try every input, where there are few.
//!
//! An input is a number, whose digits are its scalars. The step budget may end a search at any
//! point, so the order starts with the inputs that a search by sampling would try, and spreads the
//! rest evenly.

use rustc_hash::FxHashSet;

pub(super) struct Enumeration {
    count: u64,
    /// The inputs to try first, in order.
    leading: Vec<u64>,
    /// For each of the leading inputs in ascending order, how many other inputs lie below it.
    others_below: Vec<u64>,
    /// The distance between two of the other inputs that are tried in turn.
    stride: u64,
}

impl Enumeration {
    /// Orders the numbers below `count`, starting with `leading`, which may repeat itself.
    pub fn new(count: u64, leading: impl IntoIterator<Item = u64>) -> Self {
        let mut seen = FxHashSet::default();
        let leading: Vec<_> = leading
            .into_iter()
            .filter(|&input| seen.insert(input))
            .collect();
        let mut ascending = leading.clone();
        ascending.sort_unstable();
        let others_below = ascending.iter().zip(0..).map(|(input, rank)| input - rank);
        // A stride that has no factor in common with their number visits each of the others once,
        // and one near the golden section keeps them apart.
        let others = count - leading.len() as u64;
        let mut stride = (others as f64 * 0.618) as u64 + 1;
        while others > 0 && num_integer::gcd(stride, others) != 1 {
            stride += 1;
        }
        Self {
            count,
            others_below: others_below.collect(),
            leading,
            stride,
        }
    }

    pub fn len(&self) -> u64 {
        self.count
    }

    /// The input to try at this position.
    pub fn get(&self, position: u64) -> u64 {
        if let Some(&input) = self.leading.get(position as usize) {
            return input;
        }
        let leading = self.leading.len() as u64;
        let distance = u128::from(position - leading) * u128::from(self.stride);
        let rank = (distance % u128::from(self.count - leading)) as u64;
        let skipped = self.others_below.partition_point(|&below| below <= rank);
        rank + skipped as u64
    }
}

#[cfg(test)]
mod tests {
    use super::Enumeration;

    #[test]
    fn each_input_comes_once_and_the_leading_ones_first() {
        for count in 6..80 {
            let order = Enumeration::new(count, [5, 0, 5, count - 1, 1]);
            let mut inputs: Vec<_> = (0..count).map(|position| order.get(position)).collect();
            assert_eq!(inputs[..2], [5, 0]);
            inputs.sort_unstable();
            assert_eq!(inputs, Vec::from_iter(0..count));
        }
    }
}
