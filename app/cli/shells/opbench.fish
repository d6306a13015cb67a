function __opbench_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l last (commandline --current-token)
    set -l found ($words[1] complete $words[2..] "$last" 2>/dev/null)
    string join \n -- $found
    set -q found[1]; or __fish_complete_path "$last"
end
complete --command opbench --no-files --arguments '(__opbench_complete)'
