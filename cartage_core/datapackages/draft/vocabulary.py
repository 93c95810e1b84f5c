"""Words by which columns and names are known, as `slug` spells them, mostly in the languages of western Europe."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PERSONAL = _words("""
    cpf cnpj rg pis nis ssn sin nino tin itin nif nie dni rut curp cuit cuil bsn pesel nir ahv avs aadhaar cnp oib cnh
    vat ustid stceg stcd stcd1 stcd2 pernr matricula passport passaporte pasaporte passeport identidade cedula
    mail correo courriel smtp phone tel telf1 telf2 fone mobile celular movil handy fax whatsapp iban bankn ip
    dob birth born nascimento nasc nacimiento naissance address addr street endereco logradouro direccion domicilio
    adresse anschrift strasse stras rue login apellido apellidos prenom
    фио имя фамилия отчество инн снилс телефон адрес паспорт 氏名 名前 姓名 住所 地址 電話 电话 이름 성명 주소
""")
PERSONAL_PARTS = re.compile(
    r"e_?mail|phone|tele(fon|fone)|birth|geburt|sur_?name|(first|last|given|family|full|middle|maiden|nick|user)_?name"
    r"|(vor|nach|familien)name|sobrenome|tax_?(id|n|payer|code)|steuer_?(id|n)|(codice|identificacion|numero)_fiscal"
    r"|social_sec|sozialvers|national_(id|ins)|person(al|nel)_?n|(credit_?card|card_n)|bank_?acc|account_n|kontonum"
)
PEOPLE = _words("""
    name names name1 name2 nome nombre nom naam nazwisko imie person pessoa persona employee funcionario servidor
    empleado mitarbeiter customer client cliente kunde patient paciente student aluno alumno owner holder titular author
    autor contact contato contacto ansprechpartner manager gestor responsible responsavel responsable beneficiary
    beneficiario favorecido payee empfanger recipient applicant user usuario benutzer member clerk mother father mae pai
""")
"""A column with such a word holds people, unless another word says what of theirs, or whose name."""

THINGS = _words("""
    id code codigo cod key no nr num number numero nummer type tipo typ kind category categoria kategorie class group
    grupo gruppe status situacao count total sum amount valor value wert betrag importe montant price preco precio preis
    cost quantity qty quantidade cantidad menge rate salary salario gehalt currency moeda wahrung unit unidade einheit
    date data datum fecha day dia tag month mes monat year ano jahr time hora zeit period periodo age idade
    country pais land pays state estado uf region regiao province city cidade ciudad stadt ort ville municipio town zip
    cep plz postcode postal product produto producto produkt item artikel material description descricao descripcion
    beschreibung bezeichnung title titulo company empresa firma department departamento abteilung orgao setor division
    plant werk center centre centro project projeto projekt program programa role cargo funcao job file arquivo
    order pedido auftrag invoice rechnung brand marca store loja branch
""")
CODES = _words("code codigo cod zip cep plz postcode postal plant werk werks sku ean gtin")
"""Such a column stays text, as next month's values may have leading zeros."""

GIVEN_NAMES = _words("""
    adam adriana ahmed ahmet alan albert alberto alejandro alessandro alex alexander alexandre ali alice aline amanda
    amit amy ana andre andrea andreas andrew angela anna anne anthony antonio barbara beatriz ben bernd betty bob brian
    bruna bruno camila carla carlos carmen carol catherine charles chris christian christine christopher claire claudia
    cristina daniel daniela david deborah diego dieter dmitry donald eduardo edward elena elizabeth emily emma eric
    erika eva fatima felipe fernanda fernando francesco francisca francisco frank gabriel gabriela george giovanni
    giulia giuseppe gustavo hannah hans hassan heike helen helena helga henry hiroshi ibrahim igor ines ingrid irina
    isabel ivan jack jacob jacques james jan jane jason javier jean jennifer jessica joana joao john jonas jorge jose
    joseph joshua juan julia juliana julie jurgen karen karin karl katarzyna katrin kenji kevin klaus lars laura lea
    leonardo leticia linda lisa luca lucas lucia luis luiz lukas manuel marcelo marcia marco marcos margaret maria
    mariana marie mario mark markus marta martin mary mateus matthew matthias max mehmet melissa michael michel michelle
    miguel mohamed mohammed monika muhammad nancy natalia nicolas nicole olga oliver olivia omar pablo paolo patricia
    patrick paul paula paulo pedro peter petra philippe pierre piotr priya rafael rahul raimundo raj rebecca ricardo
    richard rita robert roberto rodrigo rosa ryan sabine samuel sandra sara sarah sergey sergio sofia sophie stefan
    stephanie stephen steven susan susanne sven teresa thiago thomas tiago tom ursula uwe vera victor walter wei william
    wolfgang yuki
""")
