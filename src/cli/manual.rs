//! `forklift completions` and `forklift man`

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::output::print;

pub fn completions(shell: Shell, mut program: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "forklift", &mut script);
    print(script)
}

/// One page, with a section for each command.
pub fn man(mut program: Command) -> Result<()> {
    program = program.disable_help_subcommand(true);
    program.build();
    let (man, mut page) = (Man::new(program.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let with_own = |command| -> Vec<&Command> {
        if Command::has_subcommands(command) { command.get_subcommands().collect() } else { vec![command] }
    };
    for command in program.get_subcommands().flat_map(with_own) {
        let (man, mut section) = (Man::new(command.clone()), Vec::new());
        man.render_description_section(&mut section)?;
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        page.extend(format!(".SH \"{}\"\n", command.get_bin_name().unwrap_or_default()).bytes());
        page.extend(String::from_utf8_lossy(&section).replace(".SH ", ".SS ").bytes());
        page.extend(
            command
                .get_after_help()
                .into_iter()
                .flat_map(|examples| format!(".PP\n.nf\n{examples}\n.fi\n").replace('-', "\\-").into_bytes()),
        );
    }
    print(page)
}
