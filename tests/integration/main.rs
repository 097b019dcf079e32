//! The binary as its users meet it. Each test has a real PostgreSQL of its own.

mod api;
mod contributors;
mod crawlers;
mod dashboard;
mod embedded;
mod evidence;
mod faults;
mod harvest;
mod histories;
mod import_documents;
mod import_log;
mod import_sessions;
mod maintenance;
mod purge;
mod record_formats;
mod records;
mod recovery;
mod settings;
mod similar;
mod support;
mod views;
mod withdrawal;
mod worker;
mod works;
