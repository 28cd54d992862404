fn main() {
    cc::Build::new().file("count.c").compile("count");
}
