//! The ways in which a published model may be saved, and in which its download may fail.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::common::{Folder, project_file};

/// tests/bart/pytorch_model.bin is model.safetensors as `torch.save` writes a `state_dict`: an `OrderedDict`, in which
/// the four tied weights share their storage.
#[test]
fn a_state_dict_and_any_name_for_tied_weights_give_the_same_model() {
    let folder = Folder::new();
    folder.shell("mkdir bart && cp \"$PROJECT\"/tests/bart/*.json \"$PROJECT\"/tests/bart/*.bin bart").ok();
    let import =
        |output: &str| folder.shell(&format!("forklift import-model bart --expect bart/expected.json -o {output}"));
    import("pickled").ok();
    folder.write("bart/pytorch_model.bin", &folder.read("bart/pytorch_model.bin")[..999]);
    import("cut").refused(&["cannot convert", "pytorch_model.bin"]);

    let weights = tch::Tensor::read_safetensors(project_file("tests/bart/model.safetensors")).unwrap();
    for kept in ["lm_head.weight", "model.encoder.embed_tokens.weight"] {
        let renamed: Vec<_> =
            weights.iter().map(|(name, tensor)| (name.replace("model.shared.weight", kept), tensor)).collect();
        assert!(renamed.iter().any(|(name, _)| name == kept));
        tch::Tensor::write_safetensors(&renamed, folder.path("bart/model.safetensors")).unwrap();
        import(kept).ok();
    }
}

#[test]
fn a_failed_download_says_why() {
    // It has no safetensors, and answers a request for the other weights with the status that the model is named for.
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hub.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            let request: String =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let status = match &request {
                _ if request.contains(".json ") => "200",
                _ if request.contains(".safetensors ") => "404",
                _ => request.split('/').nth(2).unwrap(),
            };
            write!(stream, "HTTP/1.0 {status} Status\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    for (status, cause) in [(401, "HF_TOKEN"), (404, "no model.safetensors or pytorch_model.bin"), (503, "error: 503")]
    {
        Folder::new()
            .shell(&format!("HF_ENDPOINT=http://{address} forklift import-model owner/{status}"))
            .refused(&[cause]);
    }
}
