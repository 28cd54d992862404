wit_bindgen::generate!({ world: "all" });

struct Notes;
export!(Notes);

impl Guest for Notes {
    fn words(text: String) -> Vec<String> {
        log(&text);
        text.split(' ').map(str::to_owned).collect()
    }

    fn shrink(image: Vec<u8>) -> Vec<u8> {
        image.into_iter().step_by(2).collect()
    }
}
