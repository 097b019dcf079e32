fn main() {
    // `sqlx::migrate!` embeds the folder, and does not notice a new file by itself.
    println!("cargo:rerun-if-changed=migrations");
}
