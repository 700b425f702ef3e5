//! The Lua scripts that ours are compared with. Those of other projects are read from their
//! published packages, which are installed under `target/` the first time they are needed.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ratelimit_harness::project_root;

pub const UPSTASH: Package = Package::Npm("@upstash/ratelimit@2.2.3");
pub const FLEXIBLE: Package = Package::Npm("rate-limiter-flexible@11.7.1");
pub const LIMITS: Package = Package::Pypi("limits==5.8.0");

#[derive(Clone, Copy)]
pub enum Script {
    /// By the name of the variable that holds it.
    Upstash(&'static str),
    Flexible,
    /// By the name of its file.
    Limits(&'static str),
    SortedSet,
}

impl Script {
    pub fn source(self) -> Result<String> {
        match self {
            Self::Upstash(variable) => {
                let bundle = UPSTASH.read("node_modules/@upstash/ratelimit/dist/index.js")?;
                // Only Upstash's own service accepts this line.
                let flags = "#!lua flags=allow-key-locking";
                Ok(template_literal(&bundle, variable)?.replace(flags, ""))
            }
            Self::Flexible => {
                let path = "node_modules/rate-limiter-flexible/lib/RateLimiterRedis.js";
                template_literal(&FLEXIBLE.read(path)?, "incrTtlLuaScript")
            }
            Self::Limits(file) => {
                LIMITS.read(&format!("limits/resources/redis/lua_scripts/{file}"))
            }
            Self::SortedSet => Ok(include_str!("../lua/sorted_set.lua").to_owned()),
        }
    }
}

fn template_literal(javascript: &str, variable: &str) -> Result<String> {
    let (literal, _) = javascript
        .split_once(&format!(" {variable} = `"))
        .and_then(|(_, rest)| rest.split_once('`'))
        .with_context(|| format!("the package has no {variable}"))?;
    Ok(literal.replace("\\\n", ""))
}

#[derive(Clone, Copy)]
pub enum Package {
    Npm(&'static str),
    Pypi(&'static str),
}

impl Package {
    pub fn spec(self) -> &'static str {
        let (Self::Npm(spec) | Self::Pypi(spec)) = self;
        spec
    }

    fn directory(self) -> PathBuf {
        let name = self.spec().replace('/', "+");
        project_root().join("target/peers").join(name)
    }

    fn read(self, path: &str) -> Result<String> {
        let file = self.directory().join(path);
        if !file.exists() {
            self.install()?;
        }
        fs::read_to_string(&file).with_context(|| file.display().to_string())
    }

    /// Unpacks the package alone, and runs none of its code.
    fn install(self) -> Result<()> {
        let (program, arguments) = match self {
            Self::Npm(_) => {
                ("npm", "install --ignore-scripts --legacy-peer-deps --no-audit --prefix")
            }
            Self::Pypi(_) => ("python3", "-m pip install --no-deps --only-binary :all: --target"),
        };
        eprintln!("Installing {} under target/peers", self.spec());
        let status = Command::new(program)
            .args(arguments.split(' '))
            .arg(self.directory())
            .arg(self.spec())
            .stdout(Stdio::null())
            .status()
            .with_context(|| format!("{program} is needed to fetch {}", self.spec()))?;
        ensure!(status.success(), "could not install {}", self.spec());
        Ok(())
    }
}
