//! API-independent vocabulary for operation names and queries.
//!
//! Groups are separated by `|`, and a `-` joins the words of a phrase.

/// Words that do not distinguish operations.
pub const STOP_WORDS: &str = "a about all an and another any anything are as at be been by can could did \
    do does each every for from given has have how if in into is it its like need of off on one onto \
    or out please s should single so some something specific that the their them there these they \
    this those through to up us using via want was we were what when where whether which who whom \
    whose will with would you your";

/// Words that precede a noun phrase.
pub const DETERMINERS: &str = "a all an another any every her his its my one our some somebody \
    someone the their these this those";

/// Each abbreviation, then its expansion. Applied to both queries and documents.
pub const ABBREVIATIONS: &str = "acct account | addr address | admin administrator | \
    app application | auth authentication | cert certificate | config configuration | \
    creds credentials | db database | dep dependency | deps dependencies | dir directory | \
    dm direct message | doc document | env environment | img image | info information | \
    k8s kubernetes | msg message | ns namespace | org organization | organisation organization | \
    perm permission | pkg package | pr pull request | prefs preferences | promo promotion | \
    ref reference | repo repository | stats statistics | svc service | txn transaction | \
    var variable | vm virtual machine | people users | person user | children childs";

/// Words that refer to the caller.
pub const SELF_REFERENCES: &str = "i me my mine myself our own self authenticated";

/// Groups of synonyms.
pub const SYNONYMS: &str = "\
    user member account profile | member membership collaborator participant | \
    customer client buyer | organization company tenant workspace | team group | \
    comment reply note discussion remark | message chat | issue ticket bug | task todo | \
    label tag category | file content document attachment asset | folder directory | \
    image photo picture avatar | webhook hook callback | secret credential password | token key | \
    settings configuration preferences options | permission access role privilege | \
    status state health | log history trail activity event | statistics metrics analytics usage | \
    limit quota | job run build | workflow pipeline ci | version revision | branch reference | email mail | \
    alert warning notification | vulnerability advisory | payment charge | invoice bill | \
    price cost | balance funds money | discount coupon | link url | schedule calendar | \
    instance server machine | volume disk | backup snapshot | archive zip tarball | \
    latest newest recent last | count number total | bulk batch many multiple | \
    upcoming next | difference diff compare | template blueprint | \
    copy duplicate clone fork | move transfer migrate | cancel abort stop terminate kill | \
    start trigger dispatch launch execute run invoke | rerun retry restart redeliver resend | \
    restart reboot | enable activate | disable deactivate suspend pause | \
    resume unpause unsuspend | approve accept | reject decline deny dismiss | block ban | \
    subscribe subscription watch follow | unsubscribe unwatch unfollow | star favorite like bookmark | \
    invite invitation | react reaction emoji | assign assignee | upload attach | download export | \
    verify validate check test | search find query lookup | login signin authentication | \
    logout signout | restore recover undelete | sync refresh | convert render transform | \
    revoke invalidate | lock freeze | merge combine | resize scale | register signup";

/// Phrases, each followed by the equivalent word that APIs use.
pub const PHRASES: &str = "turn-on enable | switch-on enable | turn-off disable | \
    switch-off disable | shut-down stop | set-up create | spin-up create | tear-down delete | \
    look-up get | look-for search | log-in login | sign-in login | log-out logout | \
    sign-out logout | sign-up register | how-many count | get-rid delete | take-off remove | \
    roll-back rollback | back-up backup | kick-off start | find-out get | who-am user | \
    give-me get | get-me get | show-me show | tell-me tell | find-me find";

/// Generic verbs, which indicate only the operation kind.
pub const READ_VERBS: &str = "get show fetch read view see retrieve display describe inspect obtain \
    details detail information tell";
pub const LIST_VERBS: &str = "list browse enumerate";
pub const CREATE_VERBS: &str = "create add new make post insert put give grant write";
pub const UPDATE_VERBS: &str = "update edit change modify set patch alter adjust replace configure";
pub const DELETE_VERBS: &str = "delete remove destroy erase drop purge clear wipe discard kick";

/// Specific verbs that may name an operation, and otherwise imply its kind.
pub const SPECIFIC_READ_VERBS: &str = "search find check download compare count preview export";
pub const SPECIFIC_CREATE_VERBS: &str = "open file start submit send publish upload register invite store \
    save schedule share generate attach comment reply log record report ask request book place";
pub const SPECIFIC_UPDATE_VERBS: &str = "rename close reopen mark archive unarchive resolve dismiss assign \
    move complete reschedule hide increase decrease";
pub const SPECIFIC_DELETE_VERBS: &str =
    "revoke cancel leave lift detach disconnect withdraw uninstall";

/// Other verbs, recognized even without a following determiner.
pub const OTHER_VERBS: &str = "abort accept activate approve ban block confirm convert copy deactivate \
    decline deny deploy disable duplicate enable execute follow import install invoke join kill \
    launch lock login logout merge pause pay pin reboot refund reject rerun resend reset restart \
    restore resume retry rollback rotate run star stop subscribe suspend sync transfer trigger \
    unblock unfollow unlock unpin unstar unsubscribe verify watch";

/// Generic verbs in Chinese, Japanese and Korean, which are matched anywhere in the text.
pub const CJK_READ_VERBS: &str = "获取 查看 查询 读取 显示 详情 取得 表示 조회";
pub const CJK_LIST_VERBS: &str = "列表 列出 哪些 所有 全部 一覧 목록";
pub const CJK_CREATE_VERBS: &str = "创建 新建 新增 添加 建立 新的 作成 追加 登録 생성 추가";
pub const CJK_UPDATE_VERBS: &str = "更新 修改 编辑 更改 变更 変更 編集 수정 변경";
pub const CJK_DELETE_VERBS: &str = "删除 删掉 移除 去掉 刪除 削除 삭제";

/// The nouns that match a query that starts with "who".
pub const PERSON_NOUNS: &str = "user member collaborator contributor assignee owner participant";

/// The last word of an argument or a field that identifies an entity.
pub const ID_WORDS: &str = "id gid sid uid uuid guid uri urn arn slug identifier";

/// Words in the name of an operation that finds entities by text.
pub const SEARCH_WORDS: &str = "search find lookup typeahead autocomplete";

/// The names of a search operation's text argument.
pub const SEARCH_ARGUMENTS: &str = "q query search term keyword keywords";

/// Words that mark a deprecated operation.
pub const DEPRECATION_MARKERS: &str = "deprecated legacy obsolete";

pub fn contains_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|entry| entry == word)
}
