//! Drops root privileges before using a directory that another account controls. That account could plant links or
//! programs there, which root would follow or run.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::unistd::{Gid, Uid, User, setgid, setgroups, setuid};

/// Creates `data_dir` if necessary, and returns its absolute path. If another account owns it, a root process switches
/// to that account permanently, so it must open privileged files and ports before this call.
pub fn enter_data_directory(data_dir: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(data_dir)?;
    if Uid::effective().is_root()
        && let Some((user, group)) = find_non_root_owner(&path)
    {
        let account = User::from_uid(Uid::from_raw(user)).ok().flatten();
        become_account(user, account.as_ref().map_or(group, |account| account.gid.as_raw()))?;
        let name = account.map_or(format!("user {user}"), |account| account.name);
        tracing::info!("switched to the account {name}, which owns {}", path.display());
    }
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
    created.with_context(|| {
        format!("cannot create the data directory {}; ALSOVIEWED_DATA_DIR names another", path.display())
    })?;
    Ok(path)
}

/// Returns the first non-root user and group that own a symlink in `path`, or else its nearest existing ancestor.
fn find_non_root_owner(path: &Path) -> Option<(u32, u32)> {
    let links = path.ancestors().flat_map(Path::symlink_metadata).filter(|entry| entry.is_symlink());
    let nearest = path.ancestors().find_map(|directory| directory.metadata().ok());
    links.chain(nearest).find(|entry| entry.uid() != 0).map(|entry| (entry.uid(), entry.gid()))
}

/// Switches every thread to `user` and `group`.
pub(super) fn become_account(user: u32, group: u32) -> anyhow::Result<()> {
    let dropped = setgroups(&[]).and_then(|()| setgid(Gid::from_raw(group))).and_then(|()| setuid(Uid::from_raw(user)));
    dropped.with_context(|| format!("cannot become user {user}"))
}

/// Returns the account that runs the server in a root-owned directory, since PostgreSQL refuses to run as root.
pub(super) fn find_server_account() -> anyhow::Result<(u32, u32)> {
    let account = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
    let account = account.context("there is no account `postgres` or `nobody` to run PostgreSQL as")?;
    Ok((account.uid.as_raw(), account.gid.as_raw()))
}

/// Returns the directory for downloaded programs. It is always owned by the current account.
pub(super) fn cache_directory() -> Option<PathBuf> {
    let uid = Uid::effective();
    let owner =
        |path: &Path| path.ancestors().find_map(|directory| directory.symlink_metadata().ok()).map(|entry| entry.uid());
    let candidates = if uid.is_root() {
        vec!["/var/cache/alsoviewed".into(), "/var/cache/alsoviewed-root".into()]
    } else {
        let xdg_cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        // After a switch from root, the environment is still root's.
        let homes =
            std::env::home_dir().into_iter().chain(User::from_uid(uid).ok().flatten().map(|account| account.dir));
        let caches = xdg_cache.into_iter().chain(["/var/cache".into()]).chain(homes.map(|home| home.join(".cache")));
        caches.map(|cache| cache.join("alsoviewed")).collect::<Vec<PathBuf>>()
    };
    candidates.into_iter().find(|path| owner(path) == Some(uid.as_raw()))
}
