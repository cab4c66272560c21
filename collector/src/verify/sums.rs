//! Compares the stored totals with the calls by a randomized checksum, in constant memory per day.
//!
//! Each amount is multiplied by one weight for its total and one for its measure, both chosen
//! randomly for each run. Correct totals have the same checksum as the calls, however they are
//! partitioned.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
};

use crate::{
    Error, Result,
    model::call_row::CallRow,
    store::{
        Transaction, scans,
        totals::{self, Amounts, DAY, floor_to_grain},
    },
    time,
};

pub struct TotalsChecksum {
    random: RandomState,
    weights: Amounts,
    /// The checksum of the calls minus the checksum of the totals, for each day.
    differences: BTreeMap<i64, u128>,
}

impl Default for TotalsChecksum {
    fn default() -> Self {
        let random = RandomState::new();
        let weights = std::array::from_fn(|measure| random.hash_one(measure) as i64);
        Self { random, weights, differences: BTreeMap::new() }
    }
}

impl TotalsChecksum {
    pub fn add_call(&mut self, call: &CallRow) {
        let mut weight = 0;
        totals::for_each_name(call, |dimension, name| {
            weight += self.compute_weight(
                dimension as i64,
                name,
                totals::get_grains(dimension as i64),
                call.time,
            );
        });
        self.add_amounts(call.time, weight, &totals::compute_amounts(call));
    }

    /// Returns the summed weight of the totals of `name` whose bucket in each of `grains` contains
    /// `time`.
    fn compute_weight(&self, dimension: i64, name: &str, grains: &[i64], time: i64) -> u128 {
        let name = self.random.hash_one((dimension, name));
        grains
            .iter()
            .map(|&grain| {
                u128::from(self.random.hash_one((name, grain, floor_to_grain(time, grain))))
            })
            .sum()
    }

    fn add_amounts(&mut self, time: i64, weight: u128, amounts: &[i64]) {
        let weighted = amounts
            .iter()
            .zip(self.weights)
            .map(|(&amount, weight)| i128::from(amount) * i128::from(weight));
        let amount = weighted.fold(0, i128::wrapping_add) as u128;
        let difference = self.differences.entry(floor_to_grain(time, DAY)).or_default();
        *difference = difference.wrapping_add(weight.wrapping_mul(amount));
    }

    pub fn compare_with_totals(mut self, transaction: &mut Transaction) -> Result<()> {
        let to_error = |time| {
            let time = time::format_rfc3339(time);
            Error::Corrupt(format!(
                "the totals for the day of {time} differ from the signed records"
            ))
        };
        scans::for_each_total(
            transaction,
            |grain, totals::Change { dimension, bucket, name, amounts }| {
                if !totals::get_grains(dimension).contains(&grain)
                    || floor_to_grain(bucket, grain) != bucket
                {
                    return Err(to_error(bucket));
                }
                let weight = self.compute_weight(dimension, &name, &[grain], bucket);
                self.add_amounts(bucket, weight.wrapping_neg(), &amounts);
                Ok(())
            },
        )?;
        scans::for_each_pending_change(
            transaction,
            |totals::Change { dimension, bucket, name, amounts }| {
                let weight =
                    self.compute_weight(dimension, &name, totals::get_grains(dimension), bucket);
                self.add_amounts(bucket, weight.wrapping_neg(), &amounts);
            },
        )?;
        let mismatch = self.differences.iter().find(|(_, difference)| **difference != 0);
        mismatch.map_or(Ok(()), |(&day, _)| Err(to_error(day)))
    }
}
