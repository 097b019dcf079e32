//! Names and iteration for enums without data.

/// Implements `ALL`, `name` and `named` for an enum that derives strum's `VariantArray` and `IntoStaticStr`.
macro_rules! impl_named {
    ($enum:ty) => {
        impl $enum {
            /// Every variant, in declaration order.
            pub const ALL: [Self; <Self as strum::VariantArray>::VARIANTS.len()] =
                *<Self as strum::VariantArray>::VARIANTS.as_array().unwrap();

            /// The variant's name in JSON, CSV, metrics and the database.
            pub fn name(self) -> &'static str {
                self.into()
            }

            /// Every variant with its name.
            pub fn named() -> [(&'static str, Self); Self::ALL.len()] {
                Self::ALL.map(|variant| (variant.name(), variant))
            }
        }
    };
}
pub(crate) use impl_named;
