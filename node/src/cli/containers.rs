//! The flags of `quorate testnet` that put its nodes in containers.

use std::path::Path;

use super::output::shell_word;
use crate::localnet::{Containers, DEFAULT_IMAGE, Platform, token_file};

#[derive(clap::Args)]
pub struct ContainerArgs {
    /// Also write the files that run each node in a container.
    #[arg(long, value_enum, value_name = "PLATFORM", conflicts_with = "hosts")]
    deploy: Option<Platform>,
    /// The containers' image, built from deploy/Dockerfile.
    #[arg(long, value_name = "NAME", default_value = DEFAULT_IMAGE, requires = "deploy")]
    image: String,
}

impl ContainerArgs {
    pub fn chosen(self) -> Option<Containers> {
        self.deploy.map(|platform| Containers { platform, image: self.image })
    }
}

pub fn how_to_start(Containers { platform, image }: &Containers, dir: &Path) -> String {
    let word = |path: &Path| shell_word(&path.to_string_lossy());
    let steps = match platform {
        Platform::Compose => "docker compose up --wait".to_owned(),
        Platform::Kubernetes => format!(
            "kubectl apply -k . && ./send-data.sh\nClients need `--token {}`.",
            word(&token_file(dir))
        ),
    };
    format!(
        "Build the image {image} from deploy/Dockerfile, and run:\n  cd {} && {steps}",
        word(dir)
    )
}
