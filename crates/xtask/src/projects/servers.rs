//! Jetty and Tomcat, on loopback.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Child;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::trial::{Desk, Trial, print_row};
use crate::figures::median;
use crate::process::{self, output_of};

const PAGE: &str = "/items?name=7";
const SCHEMES: [&str; 2] = ["http", "https"];
const SOAK_MINUTES: u32 = 10;

struct Server<'a> {
    desk: &'a Desk<'a>,
    process: Child,
    /// For each of `SCHEMES`.
    ports: [u16; 2],
}

impl<'a> Server<'a> {
    /// Returns once it has answered a request.
    fn start(desk: &'a Desk<'a>, name: &str) -> Result<Server<'a>> {
        let free = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let ports = [free[0].local_addr()?.port(), free[1].local_addr()?.port()];
        drop(free);
        let log = desk.folder.path().join("log");
        let mut command = desk.command(&format!("./serve {name} {} {}", ports[0], ports[1]));
        let mut server = Server { desk, process: command.stderr(File::create(&log)?).spawn()?, ports };
        let mut connection = loop {
            ensure!(server.process.try_wait()?.is_none(), "{name} ended:\n{}", fs::read_to_string(&log)?);
            match TcpStream::connect(("127.0.0.1", ports[0])) {
                Ok(connection) => break connection,
                Err(_) => sleep(Duration::from_millis(2)),
            }
        };
        connection.write_all(format!("GET {PAGE} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut answer = String::new();
        connection.read_to_string(&mut answer)?;
        ensure!(answer.contains("café 37"), "{name} answered:\n{answer}");
        Ok(server)
    }

    /// The requests a second that it serves, all without error.
    fn load(&self, scheme: usize, seconds: u32) -> Result<f64> {
        let url = format!("{}://127.0.0.1:{}{PAGE}", SCHEMES[scheme], self.ports[scheme]);
        let report = output_of(&mut self.desk.command(&format!("wrk -t1 -c16 --timeout 30 -d{seconds} {url}")))?;
        ensure!(!report.contains("errors") && !report.contains("Non-2xx"), "some requests failed:\n{report}");
        number_after("Requests/sec:", &report)
    }

    fn load_both(&self, seconds: u32) -> Result<f64> {
        thread::scope(|scope| {
            let secure = scope.spawn(|| self.load(1, seconds));
            Ok(self.load(0, seconds)? + secure.join().expect("it does not panic")?)
        })
    }

    fn resident_megabytes(&self) -> Result<f64> {
        Ok(number_after("VmRSS:", &fs::read_to_string(format!("/proc/{}/status", self.process.id()))?)? / 1024.0)
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            // SAFETY: the call takes no pointers, and the child has not been reaped.
            unsafe { libc::kill(self.process.id() as i32, libc::SIGTERM) };
            let _ = self.process.wait();
        }
    }
}

fn number_after(label: &str, text: &str) -> Result<f64> {
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(word.with_context(|| format!("there is no {label} in:\n{text}"))?.parse()?)
}

/// The JDK builds both sites, so that Dewar's cache starts empty.
fn prepared(trial: &Trial) -> Result<[Desk<'_>; 2]> {
    let desks = trial.desks("servers")?;
    output_of(&mut desks[0].command("./serve prepare"))?;
    output_of(desks[0].command("cp -rT .").arg(desks[1].folder.path()))?;
    Ok(desks)
}

pub fn time_start(trial: &Trial, name: &str) -> Result<()> {
    let desks = prepared(trial)?;
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..7 {
        for (desk, times) in desks.iter().zip(&mut times) {
            let started = Instant::now();
            let server = Server::start(desk, name)?;
            times.push(started.elapsed().as_secs_f64() * 1e3);
            drop(server);
            process::wait_for_orphans();
        }
    }
    print_row(&format!("{name}: first answer in start 1, ms"), times.each_ref().map(|times| times[0]));
    print_row(&format!("{name}: first answer in starts 3 to 7, ms"), times.map(|times| median(times[2..].to_vec())));
    Ok(())
}

pub fn count_rates(trial: &Trial, name: &str) -> Result<()> {
    let desks = prepared(trial)?;
    let servers = [Server::start(&desks[0], name)?, Server::start(&desks[1], name)?];
    servers.iter().try_for_each(|server| server.load_both(trial.warm_up_seconds).map(drop))?;
    for (scheme, label) in SCHEMES.iter().enumerate() {
        let mut rates = [Vec::new(), Vec::new()];
        for vm in [0, 1].repeat(3) {
            rates[vm].push(servers[vm].load(scheme, trial.counted_seconds)?);
        }
        print_row(&format!("{name}: {label} requests a second"), rates.map(median));
    }
    print_row(&format!("{name}: resident MB"), [servers[0].resident_megabytes()?, servers[1].resident_megabytes()?]);
    drop(servers);
    process::wait_for_orphans();
    Ok(())
}

pub fn soak(trial: &Trial, name: &str) -> Result<()> {
    let [_, desk] = prepared(trial)?;
    let server = Server::start(&desk, name)?;
    let mut sizes = Vec::new();
    for minute in 1..=SOAK_MINUTES {
        let (rate, megabytes) = (server.load_both(60)?, server.resident_megabytes()?);
        println!("{name}: minute {minute}: no errors, {rate:.0} requests a second, {megabytes:.0} MB");
        sizes.push(megabytes);
    }
    let (early, late) = sizes.split_at(sizes.len() / 2);
    let largest = |sizes: &[f64]| sizes.iter().copied().fold(0.0, f64::max);
    ensure!(largest(late) < 1.1 * largest(early), "{name} kept growing");
    drop(server);
    process::wait_for_orphans();
    Ok(())
}
