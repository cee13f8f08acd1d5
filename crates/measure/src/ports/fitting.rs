//! From what an instruction needs of each group to the µops that explain it.

use exegete_results::{PortUse, Ports};

/// A scheduler sends some µops to a busy port though another of theirs is free. So a group may
/// seem to hold up to this share of the µops that can go elsewhere.
const LEAK: f64 = 0.85;
/// The weight of an error that has such an excuse. A µop that has the group and more to choose
/// from is the weaker one.
const EXCUSED: f64 = 0.1;
const HALF_EXCUSED: f64 = 0.4;

/// The fraction of a cycle by which a group may seem to exceed what the throughput allows.
const SLACK: f64 = 0.3;
/// It is at most this share, or three ports would do for what runs four times a cycle.
const SLACK_SHARE: f64 = 0.15;
/// The error of leaving the throughput to something that is no group.
const UNEXPLAINED: f64 = 0.2;
/// Breaking a limit weighs more than any error of measurement.
const LIMIT_WEIGHT: f64 = 100.0;

/// What is known of the instruction from other measurements.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub rthroughput: f64,
    /// The most groups that it can use of a group and its parts.
    pub groups: usize,
}

/// The whole numbers of cycles on each group that best explain `needs`: for each group, the cycles
/// that are confined to it or to its parts.
pub(super) fn port_use(needs: &[(Ports, f64)], limits: Limits) -> Vec<PortUse> {
    let mut needs = needs.to_vec();
    needs.sort_by_key(|&(ports, _)| (ports.count(), ports));
    let mut cycles = vec![0.0; needs.len()];
    for (index, &(group, need)) in needs.iter().enumerate() {
        cycles[index] = (need - within(group, &needs, &cycles)).max(0.0).round();
    }
    // Add a cycle, remove one or move one, for as long as that helps.
    let choices = || std::iter::once(None).chain((0..needs.len()).map(Some));
    let mut error = misfit(&needs, &cycles, limits);
    loop {
        let changed = choices()
            .flat_map(|from| choices().map(move |to| (from, to)))
            .filter_map(|(from, to)| {
                let mut changed = cycles.clone();
                from.into_iter().for_each(|from| changed[from] -= 1.0);
                to.into_iter().for_each(|to| changed[to] += 1.0);
                changed
                    .iter()
                    .all(|&cycles| cycles >= 0.0)
                    .then(|| (misfit(&needs, &changed, limits), changed))
            });
        match changed.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some(best) if best.0 < error - 1e-9 => (error, cycles) = best,
            _ => break,
        }
    }
    let uses = needs.iter().zip(cycles).filter(|&(_, cycles)| cycles > 0.0);
    uses.map(|(&(ports, _), cycles)| PortUse {
        ports,
        cycles,
        counter: String::new(),
    })
    .collect()
}

/// The most whole cycles on `group` that an instruction with this throughput can have.
pub(super) fn most_cycles(rthroughput: f64, group: Ports) -> f64 {
    let allowed = rthroughput * f64::from(group.count());
    (allowed + SLACK.min(SLACK_SHARE * allowed)).floor()
}

fn within(group: Ports, needs: &[(Ports, f64)], cycles: &[f64]) -> f64 {
    needs
        .iter()
        .zip(cycles)
        .filter(|((part, _), _)| group.contains(*part))
        .map(|(_, cycles)| cycles)
        .sum()
}

fn misfit(needs: &[(Ports, f64)], cycles: &[f64], limits: Limits) -> f64 {
    let mut is_explained = false;
    let of_group = |&(group, need): &(Ports, f64)| {
        let (mut own, mut in_parts, mut in_wholes, mut astride) = (0.0, 0.0, 0.0, 0.0);
        let mut nested = 0;
        for (&(ports, _), &cycles) in needs.iter().zip(cycles) {
            if cycles > 0.0 && ports.0 & group.0 != 0 {
                nested += usize::from(group.contains(ports));
                *match (group.contains(ports), ports.contains(group)) {
                    (true, true) => &mut own,
                    (true, false) => &mut in_parts,
                    (false, true) => &mut in_wholes,
                    (false, false) => &mut astride,
                } += cycles;
            }
        }
        let confined = own + in_parts;
        is_explained |= confined + SLACK > limits.rthroughput * f64::from(group.count());

        // A narrow group is the better witness: beside a wide one at its limit, a µop may count twice or not at all.
        let mut rest = need - confined;
        let mut error = 0.0;
        for (least, most, weight) in [
            (0.0, 1.5 * in_parts + LEAK * astride, EXCUSED),
            (-in_parts, LEAK * in_wholes, HALF_EXCUSED),
        ] {
            let excused = rest.clamp(least, most);
            error += weight * excused.powi(2);
            rest -= excused;
        }
        let nested = if own > 0.0 { nested } else { 0 };
        let too_slow = confined - most_cycles(limits.rthroughput, group);
        let excess = nested.saturating_sub(limits.groups) as f64 + too_slow.max(0.0);
        error + rest.powi(2) + LIMIT_WEIGHT * excess
    };
    let error: f64 = needs.iter().map(of_group).sum();
    error + if is_explained { 0.0 } else { UNEXPLAINED }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(needs: &[(u64, f64)], rthroughput: f64, groups: usize) -> Vec<String> {
        let needs: Vec<_> = needs
            .iter()
            .map(|&(ports, need)| (Ports(ports), need))
            .collect();
        port_use(
            &needs,
            Limits {
                rthroughput,
                groups,
            },
        )
        .iter()
        .map(ToString::to_string)
        .collect()
    }

    #[test]
    fn a_group_keeps_only_what_its_parts_do_not_explain() {
        assert_eq!(
            fitted(
                &[(0b111, 3.1), (0b011, 1.05), (0b001, 0.95), (0b1000, 0.2)],
                1.0,
                3
            ),
            ["1*p0", "2*p012"]
        );
    }

    #[test]
    fn no_group_is_narrower_than_the_throughput_needs() {
        assert_eq!(fitted(&[(0b1111, 1.0), (0b111, 1.0)], 0.25, 1), ["1*p0123"]);
    }

    #[test]
    fn one_uop_that_upsets_a_wider_group_is_still_one() {
        assert_eq!(
            fitted(&[(0b11_1111, 1.9), (0b111, 1.0)], 0.33, 1),
            ["1*p012"]
        );
    }

    #[test]
    fn one_uop_that_leaks_into_a_neighbouring_group_is_still_one() {
        assert_eq!(
            fitted(
                &[(0b1111, 0.99), (0b0011, 0.79), (0b1010, 1.0), (0b1100, 0.1)],
                0.5,
                2
            ),
            ["1*p13"]
        );
    }
}
