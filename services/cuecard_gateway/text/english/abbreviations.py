"""Rules for titles, street types and other abbreviations. Initialisms are left to the TTS."""

from cuecard_gateway.text.english.rules import (
    After,
    Before,
    Match,
    Rule,
    get_final_period,
    join_alternatives,
    parse_table,
)

TITLES = parse_table(
    "Mr=Mister, Mrs=Missus, Ms=Miz, Dr=Doctor, Prof=Professor, St=Saint, Mt=Mount, Ft=Fort,"
    "Sgt=Sergeant, Capt=Captain, Lt=Lieutenant, Col=Colonel, Gen=General, Rev=Reverend,"
    "Fr=Father, Gov=Governor, Sen=Senator, Pres=President"
)
STREET_TYPES = parse_table(
    "St=Street, Dr=Drive, Ave=Avenue, Rd=Road, Blvd=Boulevard, Ln=Lane, Sq=Square, Ct=Court,"
    "Pl=Place, Hwy=Highway, Pkwy=Parkway, Cres=Crescent"
)
LABELS = parse_table(
    "no=number, nos=numbers, p|pg=page, pp=pages, ch|chap=chapter, fig=figure, vol=volume,"
    "sec=section, para=paragraph, eq=equation, ex=exercise, ext=extension, tel=telephone,"
    "ref=reference, rm=room, fl=floor, ste=suite, rte=route, c|ca=circa, est=established,"
    "yr=year, wk=week"
)
"""These are abbreviations only before a number."""
WORDS = parse_table(
    "e.g|E.g=for example, i.e|I.e=that is, etc=et cetera, vs|Vs=versus, w/o=without, w/=with,"
    "approx|Approx=approximately, dept|Dept=department, Apt=apartment, Bldg=building, Jr=Junior,"
    "Sr=Senior, Inc=Incorporated, Ltd=Limited, Corp=Corporation, Bros=Brothers,"
    "govt|Govt=government, d.p=decimal places, s.f=significant figures,"
    "appt|Appt=appointment, misc|Misc=miscellaneous, incl=including, excl=excluding, avg=average,"
    "qty|Qty=quantity, c/o=care of, N/A|n/a=not applicable, a.k.a=also known as, Univ=University"
)
_COMPASS_POINTS = parse_table("N=North, S=South, E=East, W=West")

_NAME = r"(?-i:[A-Z][\w'’]+|\d+(?:st|nd|rd|th))"
_AFTER_ANSWER = Before(r"answer is|or|said|say|oh,?")
_AFTER_NAME = Before(_NAME)
_AFTER_ADDRESS = Before(rf"(?:\d+[a-z]?,?|down|along|onto) (?:[NSEW]\.? )?(?:{_NAME} ?){{1,3}}")
_BEFORE_NAME = After(
    r"(?-i:(?!(?:The|It|Then|Turn|Take|Go|We|You|I|Please|That|This|There|They|Is|Do)\b)[A-Z])"
)


def _expand_title_or_street(match: Match) -> str | None:
    title, street_type = TITLES.get(match[1]), STREET_TYPES.get(match[1])
    if (
        title
        and _BEFORE_NAME.is_found(match)
        and not (street_type and _AFTER_ADDRESS.is_found(match))
    ):
        return title
    if street_type and _AFTER_NAME.is_found(match):
        return street_type + get_final_period(match)
    return title if match[1] in ("Mr", "Mrs", "Dr") else None


def _expand_label(match: Match) -> str | None:
    label, has_period = match[1], bool(match[2])
    # "The answer is no. 5 is odd" and "vitamin C. 5 a day" have no abbreviation.
    if label in ("C", "P") or (label == "no" and _AFTER_ANSWER.is_found(match)):
        return None
    is_word = label.lower() in ("no", "p", "c", "ca", "fig", "ex", "sec", "est", "yr", "chap", "fl")
    return LABELS[label.lower()] if has_period or not is_word else None


RULES = [
    Rule(
        rf"(?<=\d )([NSEW])\.?(?= {_NAME} {join_alternatives(STREET_TYPES)})",
        lambda match: _COMPASS_POINTS[match[1]],
    ),
    Rule(rf"\b({join_alternatives(TITLES | STREET_TYPES)})\b\.?", _expand_title_or_street),
    Rule(
        rf"(?<![\w./])(?:(?<!\d )|(?=[Ee]xt))((?i:{join_alternatives(LABELS)}))"
        r"(?:(\.):? ?|:? )(?=[+(]?\d)",
        _expand_label,
    ),
    Rule(
        rf"(?<![\w./])({join_alternatives(WORDS)})(?![\w/])\.?",
        lambda match: WORDS[match[1]] + get_final_period(match) * (match[1][-1] not in "sge"),
    ),
    Rule(r"(?<![\w.])(?<!\d )([Mm](?:ax|in))\.(?= [a-z\d])", r"\1imum"),
    Rule(r"(?<=[a-z] )v\.(?= [A-Z])", "versus"),
]
