//! The choice of a field for a decision tree to switch on.

const WIDEST_FIELD: u32 = 6;

/// The lowest bit and the width of the field that best tells apart rows with these masks and bits.
///
/// Of the bits that are 0 in one row and 1 in another, it is the longest run of those that the most
/// rows fix, since any other row goes to both sides.
pub fn best_field(rows: &[(u32, u32)]) -> Option<(u32, u32)> {
    let scores: [usize; 32] = std::array::from_fn(|bit| {
        let mut counts = [0, 0];
        for (mask, bits) in rows {
            counts[(bits >> bit & 1) as usize] += (mask >> bit & 1) as usize;
        }
        if counts.contains(&0) {
            0
        } else {
            counts[0] + counts[1]
        }
    });
    let best = scores.into_iter().max().filter(|&best| best > 0)?;
    let good = (0..32).filter(|&bit| scores[bit] * 8 >= best * 7);
    let good = good.fold(0_u32, |mask, bit| mask | 1 << bit);
    let fields = (0..32).map(|lsb| (lsb, (good >> lsb).trailing_ones().min(WIDEST_FIELD)));
    fields.max_by_key(|&(_, width)| width)
}
