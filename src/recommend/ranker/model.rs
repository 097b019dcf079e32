//! A linear scoring model, and its fit by conditional logistic regression.

use nalgebra::{SMatrix, SVector};
use serde::{Deserialize, Serialize};

use super::features::{Feature, FeatureVector};

const FEATURE_COUNT: usize = Feature::ALL.len();
/// The inverse variance of each weight around its prior.
const PRIOR_PRECISION: f64 = 2.0;
/// The gain is infinite if the prior has no hit, and JSON cannot hold that.
const MAX_GAIN: f32 = 99.0;
const MAX_NEWTON_STEPS: usize = 12;
/// The fit ends when a step would reduce the loss by less.
const LOSS_TOLERANCE: f64 = 0.01;
/// The number of entries that a reader sees, and on which a model is validated.
const VALIDATED_RANKS: usize = 5;
/// Fewer seeds with a relevant candidate cannot show that one model is better.
const MIN_VALIDATION_SEEDS: usize = 30;

type Weights = SVector<f64, FEATURE_COUNT>;

/// One seed's candidates, each with its features and its relevance: the weight of the sessions that hold both works.
pub type TrainingExample = Vec<(FeatureVector, f32)>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinearModel {
    pub weights: FeatureVector,
    /// By what share it beat the prior on sessions that it was not fitted on. `None` for the prior itself.
    pub gain: Option<f32>,
}

impl LinearModel {
    pub fn from_prior(get_weight: impl Fn(Feature) -> f32) -> Self {
        Self { weights: Feature::ALL.map(get_weight), gain: None }
    }

    #[inline]
    pub fn score(&self, features: &FeatureVector) -> f32 {
        self.weights.iter().zip(features).map(|(weight, value)| weight * value).sum()
    }

    /// Returns a model fitted on `training` if it ranks `validation` better than this one, which is the prior.
    pub fn fit(self, training: &[TrainingExample], validation: &[TrainingExample]) -> Self {
        if validation.len() < MIN_VALIDATION_SEEDS {
            return self;
        }
        let objective = Objective { examples: training, prior: Weights::from(self.weights.map(f64::from)) };
        let fitted = Self { weights: objective.minimize().cast::<f32>().into(), gain: None };
        let gain = (fitted.compute_dcg(validation) / self.compute_dcg(validation) - 1.0) as f32;
        if gain > 0.0 { Self { gain: Some(gain.min(MAX_GAIN)), ..fitted } } else { self }
    }

    /// Returns the sum of the discounted cumulative gains of the first entries.
    fn compute_dcg(&self, examples: &[TrainingExample]) -> f64 {
        let compute = |example: &TrainingExample| {
            let mut ranked: Vec<_> =
                example.iter().map(|(features, relevance)| (self.score(features), *relevance)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            (2..)
                .zip(ranked)
                .take(VALIDATED_RANKS)
                .map(|(rank, (_, relevance))| f64::from(relevance) / f64::from(rank).log2())
                .sum::<f64>()
        };
        examples.iter().map(compute).sum()
    }
}

/// The cross-entropy of a softmax over each seed's candidates, plus a Gaussian prior on the weights.
struct Objective<'a> {
    examples: &'a [TrainingExample],
    prior: Weights,
}

impl Objective<'_> {
    /// Newton's method, with a backtracking line search.
    fn minimize(&self) -> Weights {
        let mut weights = self.prior;
        for _ in 0..MAX_NEWTON_STEPS {
            let (gradient, hessian) = self.compute_derivatives(&weights);
            let Some(step) = hessian.cholesky().map(|factors| factors.solve(&gradient)) else { break };
            if gradient.dot(&step) < LOSS_TOLERANCE {
                break;
            }
            let loss = self.compute_loss(&weights);
            let mut trials = (0..20).map(|halvings| weights - step * 0.5f64.powi(halvings));
            let Some(better) = trials.find(|trial| self.compute_loss(trial) < loss) else { break };
            weights = better;
        }
        weights
    }

    fn compute_loss(&self, weights: &Weights) -> f64 {
        let mut loss = 0.5 * PRIOR_PRECISION * (weights - self.prior).norm_squared();
        for example in self.examples {
            let log_probabilities = compute_log_softmax(example, weights);
            loss -= example
                .iter()
                .zip(log_probabilities)
                .map(|((_, relevance), log)| f64::from(*relevance) * log)
                .sum::<f64>();
        }
        loss
    }

    fn compute_derivatives(&self, weights: &Weights) -> (Weights, SMatrix<f64, FEATURE_COUNT, FEATURE_COUNT>) {
        let mut gradient: [f64; FEATURE_COUNT] = ((weights - self.prior) * PRIOR_PRECISION).into();
        let mut hessian = [[0.0; FEATURE_COUNT]; FEATURE_COUNT];
        for example in self.examples {
            let total_relevance: f64 = example.iter().map(|&(_, relevance)| f64::from(relevance)).sum();
            let probabilities: Vec<f64> = compute_log_softmax(example, weights).into_iter().map(f64::exp).collect();
            let mut mean = [0.0; FEATURE_COUNT];
            for ((features, _), &probability) in example.iter().zip(&probabilities) {
                add_scaled(&mut mean, &features.map(f64::from), probability);
            }
            for ((features, relevance), &probability) in example.iter().zip(&probabilities) {
                let mut centred = features.map(f64::from);
                add_scaled(&mut centred, &mean, -1.0);
                add_scaled(&mut gradient, &centred, -f64::from(*relevance));
                for (row, value) in hessian.iter_mut().zip(centred).filter(|&(_, value)| value != 0.0) {
                    add_scaled(row, &centred, total_relevance * probability * value);
                }
            }
        }
        (gradient.into(), SMatrix::from(hessian) + SMatrix::from_diagonal_element(PRIOR_PRECISION))
    }
}

#[inline]
fn add_scaled(sum: &mut [f64; FEATURE_COUNT], values: &[f64; FEATURE_COUNT], factor: f64) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

fn compute_log_softmax(example: &TrainingExample, weights: &Weights) -> Vec<f64> {
    let score = |features: &FeatureVector| {
        features.iter().zip(weights.as_slice()).map(|(&value, weight)| f64::from(value) * weight).sum()
    };
    let mut scores: Vec<f64> = example.iter().map(|(features, _)| score(features)).collect();
    let max = scores.iter().copied().fold(f64::MIN, f64::max);
    let log_sum = max + scores.iter().map(|score| (score - max).exp()).sum::<f64>().ln();
    scores.iter_mut().for_each(|score| *score -= log_sum);
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeds with two candidates, of which the one at `relevant_index` is relevant. The second has more views.
    fn build_examples(count: usize, relevant_index: usize) -> Vec<TrainingExample> {
        let to_candidate = |index: usize| {
            let features = Feature::ALL.map(|feature| if feature == Feature::Views { index as f32 } else { 0.0 });
            (features, f32::from(index == relevant_index))
        };
        vec![(0..2).map(to_candidate).collect(); count]
    }

    #[test]
    fn a_fitted_model_is_used_only_if_it_beats_the_prior_on_other_sessions() {
        let prior = LinearModel::from_prior(|feature| if feature == Feature::Views { 0.5 } else { 0.0 });
        let fit = |validation: Vec<TrainingExample>| prior.clone().fit(&build_examples(200, 0), &validation);
        let fitted = fit(build_examples(50, 0));
        assert!(fitted.weights[Feature::Views as usize] < -1.0, "{fitted:?}");
        assert!((fitted.gain.unwrap() - (3f32.log2() - 1.0)).abs() < 1e-5);
        assert_eq!([fit(build_examples(50, 1)), fit(build_examples(5, 0))], [prior.clone(), prior.clone()]);
    }
}
