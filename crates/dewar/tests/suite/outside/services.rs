//! Web servers, on loopback, and a Spring application.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{jars, same_as_hotspot};

/// Ends the server even if the test fails.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// What a server answers to each path over HTTP and over TLS, and then its status after SIGTERM.
fn answers(name: &str, paths: &[&str]) -> String {
    same_as_hotspot("servers", |desk| {
        desk.output("./serve prepare");
        let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [http, tls] = free.map(|listener| listener.local_addr().unwrap().port());
        let log = fs::File::create(desk.path("log")).unwrap();
        let mut server = Server(desk.command(&format!("./serve {name} {http} {tls}")).stderr(log).spawn().unwrap());
        let started = Instant::now();
        while TcpStream::connect(("127.0.0.1", tls)).is_err() {
            assert!(
                started.elapsed().as_secs() < 120 && server.0.try_wait().unwrap().is_none(),
                "{}",
                desk.read("log")
            );
            sleep(Duration::from_millis(10));
        }
        let sites = [format!("http://127.0.0.1:{http}"), format!("https://127.0.0.1:{tls}")];
        let urls: Vec<_> =
            sites.iter().flat_map(|site| paths.iter().map(move |path| format!("{site}/{path}"))).collect();
        let pages =
            desk.output(&format!("curl --fail-early -fsS --noproxy * --cacert certificate.pem {}", urls.join(" ")));
        Command::new("kill").arg(server.0.id().to_string()).status().unwrap();
        format!("{pages}{}", server.0.wait().unwrap())
    })
}

const ITEM: &str = "[{\"id\":42,\"name\":\"café 42\",\"cents\":598}]\n";

#[test]
#[ignore = "needs Debian's packages"]
fn jetty_serves_http_and_tls() {
    let pages = format!("A static file.\n{ITEM}");
    assert_eq!(answers("jetty", &["file.txt", "items?name=42"]), format!("{pages}{pages}exit status: 143"));
}

#[test]
#[ignore = "needs Debian's packages"]
fn tomcat_serves_http_and_tls_and_compiles_pages() {
    let expected = format!("{ITEM}42 [GET, false]\n{ITEM}42 [GET, true]\nexit status: 143");
    assert_eq!(answers("tomcat", &["items?name=42", "page.jsp"]), expected);
}

#[test]
#[ignore = "needs Debian's packages"]
fn spring_runs_from_a_jar_of_nested_jars() {
    let spring =
        jars("spring3-core spring3-beans spring3-context spring3-aop spring3-expression commons-logging aopalliance");
    let printed = same_as_hotspot("spring", |desk| {
        desk.output(&format!("javac -Xlint:all,-path -Werror -g --release 17 -cp {spring} -d shop Application.java"));
        desk.output("jar cf outer/lib/shop.jar -C shop .");
        desk.output(&format!("cp {} outer/lib", spring.replace(':', " ")));
        desk.output("javac -Xlint:all -Werror -d outer Launcher.java");
        desk.output("jar cfm0 application.jar manifest.txt -C outer .");
        let outputs = [(); 3]
            .map(|()| desk.output("java -XX:+IgnoreUnrecognizedVMOptions -XX:+WaitForCache -jar application.jar"));
        outputs.concat()
    });
    assert_eq!(printed, "3920000 after 25 lookups\nnested:/lib/shop.jar!/\n".repeat(3));
}
