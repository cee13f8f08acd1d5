//! Gives a new group the port numbers that fit how it overlaps the known ones.

use exegete_results::Ports;

/// The most known ports among which all choices are tried.
const MOST_CONSIDERED: usize = 16;

/// `size` ports that share with each known group as nearly as possible the measured number.
/// `None` if the numbers have run out.
pub(super) fn place(size: u32, shared: &[(Ports, f64)]) -> Option<Ports> {
    let union = |keep: &dyn Fn(f64) -> bool| {
        Ports(
            shared
                .iter()
                .filter(|group| keep(group.1))
                .fold(0, |all, group| all | group.0.0),
        )
    };
    let touched: Vec<u8> = union(&|count| count >= 0.5)
        .numbers()
        .take(MOST_CONSIDERED)
        .collect();
    let subset = |choice: u32| {
        (0..)
            .zip(&touched)
            .filter(|(bit, _)| choice >> bit & 1 == 1)
            .fold(0, |ports, (_, port)| ports | 1u64 << port)
    };
    let misfit = |ports: u64| -> f64 {
        shared
            .iter()
            .map(|&(group, count)| (f64::from((group.0 & ports).count_ones()) - count).powi(2))
            .sum()
    };
    let choices = (0..1u32 << touched.len())
        .filter(|choice| choice.count_ones() <= size)
        .map(subset);
    let old = choices.min_by(|&a, &b| misfit(a).total_cmp(&misfit(b)))?;
    let first_new = 64 - union(&|_| true).0.leading_zeros();
    (first_new..first_new + size - old.count_ones())
        .try_fold(old, |ports, port| Some(ports | 1u64.checked_shl(port)?))
        .map(Ports)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_astride_two_others_takes_a_port_of_each() {
        let shared = [
            (Ports(0b1111), 2.1),
            (Ports(0b0011), 0.9),
            (Ports(0b1100), 1.2),
        ];
        assert_eq!(place(2, &shared), Some(Ports(0b0101)));
    }

    #[test]
    fn ports_that_nothing_shares_get_new_numbers() {
        assert_eq!(place(2, &[]), Some(Ports(0b11)));
        assert_eq!(place(3, &[(Ports(0b11), 1.0)]), Some(Ports(0b1101)));
    }
}
