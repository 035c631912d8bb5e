// Plain queries for the tools of real MCP servers, each with the tools that would be right. They are
// model-labelled. The ranking was tuned on the first set only, so add to that one.
const parse = (table) =>
  table
    .trim()
    .split("\n")
    .map((line) => line.split(" => "))
    .map(([query, right]) => ({ query, right: right.split(" ").map((name) => `mcp__${name}`) }));

export const TUNING = parse(`
open a pull request => github__create_pull_request
listIssues => github__list_issues gitlab__list_issues
read a text file => files__read_text_file files__read_file
rename a file => files__move_file
make a new folder => files__create_directory
find files by name pattern => files__search_files
add an observation to an entity => memory__add_observations
show the whole knowledge graph => memory__read_graph
fork a repo => github__fork_repository gitlab__fork_repository
comment on a GitHub issue => github__add_issue_comment
which files changed in a pull request => github__get_pull_request_files
create a Notion page => notion__API_post_page
query a Notion database => notion__API_query_data_source
take a screenshot => playwright__browser_take_screenshot
go to a URL in the browser => playwright__browser_navigate
click a button => playwright__browser_click
fill in a form => playwright__browser_fill_form
approve a merge request => gitlab__approve_merge_request
retry a failed pipeline => gitlab__retry_pipeline
get the log of a CI job => gitlab__get_pipeline_job_output
remove a label => gitlab__delete_label
create a release => gitlab__create_release
who am I on GitLab => gitlab__whoami
edit a wiki page => gitlab__update_wiki_page gitlab__update_group_wiki_page
list the branches of a project => gitlab__list_branches
set a CI variable for a project => gitlab__create_project_variable gitlab__update_project_variable
git blame => gitlab__get_file_blame
mergePullRequest => github__merge_pull_request
close an issue => github__update_issue gitlab__update_issue
search code on GitHub => github__search_code
list security vulnerabilities => gitlab__list_project_vulnerabilities
press the Enter key => playwright__browser_press_key
delete a tag => gitlab__delete_tag
show milestones => gitlab__list_milestones gitlab__list_group_milestones
add a webhook => gitlab__create_webhook
file size and modification time => files__get_file_info
`);

export const HELD_OUT = parse(`
write a file to disk => files__write_file
what is in this directory => files__list_directory files__list_directory_with_sizes
read several files at once => files__read_multiple_files
replace text in a file => files__edit_file
delete an entity from memory => memory__delete_entities
create a relation between entities => memory__create_relations
search the knowledge graph => memory__search_nodes
report a bug as a new issue => github__create_issue gitlab__create_issue
review a pull request => github__create_pull_request_review
recent commits on a branch => github__list_commits gitlab__list_commits
find GitHub users => github__search_users
getFileContents => github__get_file_contents gitlab__get_file_contents
search Notion by title => notion__API_post_search
add a comment in Notion => notion__API_create_a_comment
get a page as markdown => notion__API_retrieve_page_markdown
delete a block => notion__API_delete_a_block
type text into an input => playwright__browser_type
go back to the previous page => playwright__browser_navigate_back
choose an option in a dropdown => playwright__browser_select_option
see console errors => playwright__browser_console_messages
resize the window => playwright__browser_resize
upload a file in the browser => playwright__browser_file_upload
open a merge request => gitlab__create_merge_request
cancel a running pipeline => gitlab__cancel_pipeline
schedule a nightly pipeline => gitlab__create_pipeline_schedule
download build artifacts => gitlab__download_job_artifacts
protect a branch => gitlab__protect_branch
rebase an MR => gitlab__rebase_merge_request
who are the members of a project => gitlab__list_project_members
my todos => gitlab__list_todos
log time spent on an issue => gitlab__add_spent_time
stop an environment => gitlab__stop_environment
diff of a commit => gitlab__get_commit_diff
make a snippet => gitlab__create_snippet
check that a CI config is valid => gitlab__validate_ci_lint gitlab__validate_project_ci_lint
create_branch => github__create_branch gitlab__create_branch
`);
