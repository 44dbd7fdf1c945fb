//! The type of each thing in a run, from its precision and its trainer.

use super::tensor::Dtype;
use crate::estimator::kernels::{Casting, GradientStorage, Kernels, Sharding};
use crate::estimator::scenario::{Precision, Scenario};

#[derive(Debug, Clone, Copy)]
pub struct Numerics {
    pub stream: Dtype,
    /// The weights that are not a layer's linear ones.
    pub plain: Dtype,
    pub linear: Dtype,
    pub adapter: Dtype,
    /// A table that trains beside the adapters.
    pub trained_table: Dtype,
    /// Matrix products.
    pub compute: Dtype,
    pub autocast: bool,
    /// FSDP casts these to the types above as it gathers them.
    pub shards: Option<Shards>,
    /// The optimizer has an fp32 copy of each 16-bit weight.
    pub master_copy: bool,
    /// Gradients are summed in fp32, whatever their weight's type.
    pub fp32_gradients: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Shards {
    pub frozen: Dtype,
    pub trained: Dtype,
    pub adapter: Dtype,
}

impl Numerics {
    /// Each product then has its weight's type.
    pub fn without_autocast(self) -> Self {
        Self { autocast: false, compute: self.linear, ..self }
    }

    pub fn of(scenario: &Scenario, kernels: &Kernels) -> Self {
        let (
            precision,
            Casting {
                whole_model,
                autocast,
                half_adapters,
                fp32_adapters,
                fp32_ends,
                half_ends,
                fp32_trained_tables,
                fp32_stream,
            },
        ) = (scenario.precision, kernels.casting);
        let compute = if precision == Precision::Fp32 { Dtype::Fp32 } else { Dtype::Half };
        let fp32_if = |wide: bool| if wide { Dtype::Fp32 } else { compute };
        let loaded_in_fp32 = precision.is_autocast() || scenario.kbit_upcast;
        let shards = (whole_model && kernels.fsdp().is_some()).then(|| Shards {
            frozen: fp32_if(loaded_in_fp32),
            trained: fp32_if(precision.is_mixed()),
            adapter: fp32_if(!half_adapters),
        });
        let master_copy = kernels.sharding == Sharding::DeepSpeed || precision.has_master_copy() && shards.is_none();
        let plain = fp32_if(!whole_model && (loaded_in_fp32 && !half_ends || fp32_ends));
        Self {
            stream: plain.max(fp32_if(fp32_stream)),
            plain,
            linear: fp32_if(!whole_model && loaded_in_fp32),
            adapter: fp32_if(fp32_adapters || !whole_model && !half_adapters),
            trained_table: fp32_if(!whole_model && (loaded_in_fp32 && !half_ends || fp32_ends || fp32_trained_tables)),
            compute,
            autocast: !whole_model && compute == Dtype::Half && (loaded_in_fp32 || autocast),
            shards,
            master_copy,
            fp32_gradients: master_copy && kernels.gradients == GradientStorage::Preallocated,
        }
    }
}
